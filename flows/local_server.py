"""A Prefect server on loopback that stops when its standard input closes, so it cannot outlive its parent."""

import os
import socket
import sys
import threading
import time

PREFECT_PORT = 4200  # the one that `prefect server start` uses
ANY_PORT = 0
OPEN_REQUESTS_S = 2  # for requests to end at a stop; a browser on the UI would keep its own open for ever
GRACE_S = 20  # for the whole stop, closing the database included; then the process is ended by force


def listen(port: int) -> socket.socket:
    """A listening socket on loopback: on `port` if that is free, else on any."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return socket.create_server(("127.0.0.1", ANY_PORT))


def serve(*, scheduler: bool) -> None:
    """Print the address at once; requests then queue on the socket until the server is up.

    Without `scheduler` it is Prefect's temporary server, which has no UI and fires no schedule.
    """
    listener = listen(PREFECT_PORT if scheduler else ANY_PORT)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(address, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # the parent reads no more, so its pipe would fill
    os.environ["PREFECT_SERVER_UI_API_URL"] = f"{address}/api"
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", address)  # Prefect's default is any page
    if not scheduler:  # blocks take a second to register, and no flow here uses one
        os.environ["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
        os.environ["PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION"] = "false"

    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with FileLock(get_current_settings().home / "starting.lock"):  # two migrations at once collide
                await super().startup(sockets)

    app = create_app(ephemeral=not scheduler, final=True)
    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=OPEN_REQUESTS_S)
    server = Server(config)

    def stop_with_parent() -> None:
        while os.read(sys.stdin.fileno(), 1):  # empty once the parent has closed the pipe, or died
            pass
        server.should_exit = True
        time.sleep(GRACE_S)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    serve(scheduler="--scheduler" in sys.argv)
    os._exit(0)  # the database is closed, and unloading the modules would keep the parent waiting
