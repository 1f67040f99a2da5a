"""The server: on this computer only, and for the holder of its address only."""

import secrets
from typing import Any

from flask import Flask, Response, abort, request
from waitress import create_server, wasyncore
from werkzeug.exceptions import HTTPException

from mmspore.errors import UserError

from .routes import make_routes
from .workspace import Workspace

_HOST = "127.0.0.1"
_LARGEST_REQUEST = 50_000_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def make_app(workspace: Workspace, token: str) -> Flask:
    """Every address starts with the token, so the page's own relative ones carry it."""
    app = Flask(__name__, static_folder=None)
    # Another site's name that leads to this computer is refused by its Host.
    app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
    app.register_blueprint(make_routes(workspace), url_prefix=f"/{token}")

    @app.before_request
    def guard() -> None:
        own = f"http://{request.host}"
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that mmspore review printed.")
        if request.headers.get("Origin", own if request.method == "GET" else None) != own:
            abort(403, "Only the review page itself may ask this.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(UserError)
    def explain(error: UserError) -> Any:
        return dict(error=str(error)), 409

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Any:
        return dict(error=error.description), error.code

    return app


class Server:
    """Listens once made. Port 0 is any that is free."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        token = secrets.token_urlsafe(18)
        if not 0 <= port < 2**16:
            raise UserError(f"--port {port}: a port is a number up to 65535")
        try:
            self._server: Any = create_server(
                make_app(workspace, token),
                host=_HOST,
                port=port,
                threads=8,
                max_request_body_size=_LARGEST_REQUEST,
            )
        except OSError as error:
            raise UserError(
                f"--port {port}: {error.strerror}. Leave it out to take any."
            ) from error
        self.address = f"http://{_HOST}:{self._server.effective_port}/{token}/"

    def run(self) -> None:
        """Until Ctrl+C, or `close`."""
        self._server.run()

    def close(self) -> None:
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._server._map))
