"""Where to compute, in what precision, and on how many threads."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import ThreadpoolController

from stationgcn.config.errors import InputError

_THREAD_POOLS = ThreadpoolController()


def select_device(name: str) -> torch.device:
    """`auto` takes CUDA where there is one, and else the CPU. A device that is absent is an error."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"training.device: {name!r} is not one of auto, cpu, cuda, cuda:N and mps")
    device = torch.device(name)
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}[device.type]
    if (device.index or 0) >= present:
        raise InputError(f"training.device: this machine's PyTorch finds no {name}; use `auto` or `cpu`")
    return device


def training_precision(device: torch.device) -> torch.dtype:
    """bfloat16 on processors that multiply in it: that halves a step. Weights stay float32."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


@contextmanager
def own_torch_state(threads: int) -> Iterator[None]:
    """Within the block, torch and NumPy use at most so many threads, and torch has its usual settings.

    The caller's default dtype, gradient mode and autocast do not apply, and are restored afterwards.
    """
    callers_threads, callers_dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    try:
        with (
            _THREAD_POOLS.limit(limits=threads, user_api="blas"),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
        ):
            yield
    finally:
        torch.set_num_threads(callers_threads)
        torch.set_default_dtype(callers_dtype)
