import numpy as np
import pytest
import torch
from scipy import sparse, stats

from stationgcn.network.layers import Adjacency, GraphConvolution, tanh
from stationgcn.network.losses import Objective


def test_a_graph_convolution_and_its_gradient_equal_the_dense_product():
    matrix = sparse.csr_array(sparse.random_array((7, 7), density=0.4, rng=0, dtype=np.float32))
    torch.manual_seed(0)
    layer, values = GraphConvolution(3, 2, members=2), torch.randn(2, 7, 5, 3, requires_grad=True)
    ours = layer(values, Adjacency(matrix, members=2))
    dense = torch.einsum("ij,mjsf,mfo->miso", torch.tensor(matrix.toarray()), values, layer.weight)
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(*(torch.autograd.grad(part.square().sum(), values) for part in (ours, dense)))


def test_tanh_and_its_gradient_equal_torchs():
    values = torch.linspace(-20, 20, 401, requires_grad=True)
    torch.testing.assert_close(tanh(values), values.tanh())
    torch.testing.assert_close(*(torch.autograd.grad(f(values).sum(), values) for f in (tanh, torch.tanh)))


@pytest.mark.parametrize(("target", "floor"), [(1.3, None), (1.3, 0.0), (0.0, 0.0)])
def test_crps_equals_its_defining_integral(target, floor):
    grid = np.linspace(-30, 30, 600_001)
    chance = stats.logistic(0.4, 0.7).cdf(grid) * (floor is None or grid >= floor)
    expected = np.trapezoid((chance - (grid >= target)) ** 2, grid)
    arguments = [None if value is None else torch.tensor(value) for value in (0.4, 0.7, target, floor)]
    assert float(Objective("crps", False, floor).crps(*arguments)) == pytest.approx(expected, abs=1e-3)


def test_a_direction_misses_the_short_way_round():
    loss = Objective("mse", True, None).of_value(
        torch.tensor(350.0), torch.ones(()), torch.tensor(10.0), None
    )
    assert float(loss) == 20**2
