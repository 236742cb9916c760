"""Keeping other web sites away from the local server."""

import re

from flask import Flask, Response, abort, request

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)


def guard(app: Flask) -> None:
    @app.before_request
    def refuse_foreigners() -> None:
        # A site can point its own name at 127.0.0.1, and then only the Host gives it away.
        host = request.headers.get("Host", "")
        if not _LOCAL_HOST.fullmatch(host):
            abort(403, "this server answers only to 127.0.0.1 and localhost")
        if request.headers.get("Origin") not in (None, f"http://{host}"):
            abort(403, "this server answers only its own page")

    @app.after_request
    def confine_the_page(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.endpoint == "report":
            response.headers["Content-Security-Policy"] = _REPORT_POLICY
        return response
