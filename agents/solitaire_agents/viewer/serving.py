"""The local server."""

import logging
import socket

from werkzeug.serving import BaseWSGIServer, make_server

from solitaire_agents.viewer.app import make_app
from solitaire_agents.viewer.library import Library
from solitaire_envs.errors import InputError, as_whole

HOST = "127.0.0.1"
_LAST_PORT = 65_535


def open_server(library: Library, port: int = 0) -> BaseWSGIServer:
    """A server that is bound but not yet running. Port 0 takes any that is free."""
    as_whole("the port", port, 0, _LAST_PORT)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # No line for every request.
    try:  # Werkzeug would end the process if it could not bind.
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"cannot use port {port}: {error.strerror}") from None
    with listener:
        return make_server(HOST, port, make_app(library), threaded=True, fd=listener.fileno())


def address_of(server: BaseWSGIServer) -> str:
    return f"http://{HOST}:{server.socket.getsockname()[1]}/"
