import signal
import socket
import sys
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from . import options
from .printing import tell

_LAST_SECONDS = 25  # after SIGTERM, or else one stalled client would keep the server alive


def serve(
    model: options.Model,
    host: Annotated[
        str, Option(help="The address to listen on. Anyone who can reach it can ask the model.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
) -> None:
    """Answer POST /predict over HTTP. It needs the serve extra."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise ImportError("Serving needs FastAPI and uvicorn: pip install 'manyclass[serve]'.")
    import uvicorn

    from ..model.files import read_verified
    from ..model.model import Model
    from ..serve import application

    app = application(whole := Model.in_file(read_verified(model), bare_encoder=True))
    is_v6 = ":" in host
    with socket.create_server(
        (host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET, backlog=2048
    ) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or answers wait 40 ms
        # A request's address may hold a user's text, so none is logged.
        config = uvicorn.Config(app, log_level="warning", access_log=False)
        config.timeout_graceful_shutdown = _LAST_SECONDS
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn passes it on when done
        address = f"{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"
        tell(f"Serving {len(whole.classes):,} classes at http://{address}")
        uvicorn.Server(config).run([listener])
