"""The Flask app: who may use it, and how it answers when something goes wrong."""

import secrets

from flask import Flask, Response, g, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.app import rating_routes, recording_routes, review_routes, setup_routes
from orfkit.pipeline.classroom.app.background import BackgroundScorer
from orfkit.pipeline.classroom.app.context import MAX_UPLOAD, pages, site
from orfkit.pipeline.classroom.pages.site import ENVIRONMENT, plain
from orfkit.pipeline.classroom.records.database import NotFound
from orfkit.pipeline.output.formatting import explain_os_error

ROUTES = (rating_routes, recording_routes, review_routes, setup_routes)  # Importing them adds their pages.
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self' 'sha256-{ENVIRONMENT.globals['script_hash']}'; "
        "style-src 'unsafe-inline'; img-src data:; media-src 'self'; connect-src 'self'; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # The browser must keep no name or voice that `erase` cannot reach.
}


def make_app(background: BackgroundScorer, secret: str) -> Flask:
    """Return the app, whose every address starts with the secret.

    A cookie would not do, because a browser also sends it to any other server on this machine.
    """
    app = Flask(__name__, static_folder=None)
    app.config |= {"BACKGROUND": background, "MAX_CONTENT_LENGTH": MAX_UPLOAD}
    for name in ENVIRONMENT.list_templates(["html"]):
        ENVIRONMENT.get_template(name)  # Compiling them now keeps the first correction quick.
    app.register_blueprint(pages, url_prefix=f"/{secret}")

    @app.before_request
    def refuse_strangers() -> Response | None:
        # A site can point its own name at this machine, and any page can send a form to it.
        host = request.headers.get("Host", "")
        is_own_host = host.partition(":")[0] in LOOPBACK_NAMES
        is_own_origin = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        has_secret = secrets.compare_digest(request.path.split("/")[1].encode(), secret.encode())
        if is_own_host and is_own_origin and has_secret:
            return None
        return Response("Open the whole address that orfkit serve printed.", 403, mimetype="text/plain")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.teardown_request
    def close_records(error: object) -> None:
        if "records" in g:
            g.records.close()

    app.register_error_handler(NotFound, lambda error: _refusal(str(error), 404))
    app.register_error_handler(OrfkitError, lambda error: _refusal(str(error), 400))
    app.register_error_handler(OSError, lambda error: _refusal(explain_os_error(error), 507))
    app.register_error_handler(HTTPException, _explain_http_error)
    return app


def _explain_http_error(error: HTTPException) -> Response:
    if isinstance(error, RequestEntityTooLarge):
        return _refusal(f"That is too large. A file may have {MAX_UPLOAD // 10**6} MB.", 413)
    return _refusal(error.description or error.name, error.code or 500)


def _refusal(message: str, status: int) -> Response:
    """Return a page for a person, or bare text for the pages' scripts."""
    if "text/html" not in request.headers.get("Accept", "") or "records" not in g:
        return Response(plain(message), status, mimetype="text/plain")
    heading = "Not saved" if request.method == "POST" else "Not shown"
    return Response(site().render("app/message.html", heading=heading, text=message, button=""), status)
