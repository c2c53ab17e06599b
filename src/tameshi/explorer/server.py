"""The loopback HTTP server. A job streams its progress, and is cancelled on disconnection."""

import asyncio
import gc
import json
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import pydantic
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tameshi.core.errors import InputError
from tameshi.core.translation import LANGUAGES, get_translator, translate_error
from tameshi.engine.execution.progress import redirect_progress
from tameshi.experiments import examples
from tameshi.experiments.description import read_experiment_file
from tameshi.explorer import views
from tameshi.reporting.templating import render_template

HOST = "127.0.0.1"
DEFAULT_EXAMPLE = "ten-arms"
MAX_REQUEST_BYTES = 2**23
_PROGRESS_INTERVAL_SECONDS = 0.1
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
)


def serve_explorer(port: int, lang: str, open_browser: bool) -> None:
    try:
        listener = socket.create_server((HOST, port))
    except OSError, OverflowError:
        raise InputError(
            f"{port} cannot be used; choose another port, or omit the option", "--port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # avoids a 40 ms delay per line
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    translate = get_translator(lang)
    message = translate("Tameshi's explorer is at {address} (Ctrl-C stops it).", address=address)
    print(message, flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    config = uvicorn.Config(
        create_app(lang), log_level="warning", ws="none", timeout_graceful_shutdown=1
    )
    gc.freeze()  # otherwise a full collection of the imported objects sometimes delays a figure
    uvicorn.Server(config).run([listener])


def create_app(default_lang: str) -> Starlette:
    async def get_page(request: Request) -> Response:
        requested_lang = request.query_params.get("lang")
        lang = requested_lang if requested_lang in LANGUAGES else default_lang
        titles = {
            name: read_experiment_file(examples.get_path(name))["title"] for name in examples.NAMES
        }
        html = render_template(
            "explorer/templates/page.html", lang, titles=titles, default_example=DEFAULT_EXAMPLE
        )
        return HTMLResponse(html, headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY})

    return Starlette(
        routes=[
            Route("/", get_page),
            Route("/render", _handle_render_request, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        # Checking the Host header prevents DNS rebinding.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
    )


async def _handle_render_request(request: Request) -> Response:
    """Requiring JSON forces a CORS preflight, so another origin cannot start a job."""
    if request.headers.get("content-type") != "application/json":
        return PlainTextResponse("Content-Type should be application/json", 415)
    if not 0 < int(request.headers.get("content-length", 0)) <= MAX_REQUEST_BYTES:
        return PlainTextResponse(f"Content-Length should be from 1 to {MAX_REQUEST_BYTES}", 413)
    try:
        view_request = views.ViewRequest.model_validate_json(await request.body())
    except pydantic.ValidationError:
        return PlainTextResponse("the body is not a valid view request", 400)
    return StreamingResponse(_stream_response(view_request), media_type="application/x-ndjson")


async def _stream_response(view_request: views.ViewRequest) -> AsyncIterator[str]:
    """Yield a JSON line per progress update, and finally one with the `text` or the `error`."""
    job = _Job(view_request)
    future = asyncio.ensure_future(asyncio.to_thread(job.run))
    try:
        while not (await asyncio.wait([future], timeout=_PROGRESS_INTERVAL_SECONDS))[0]:
            yield json.dumps({"progress": job.progress}) + "\n"
        yield json.dumps(future.result()) + "\n"
    finally:
        job.is_cancelled = True


class _Job:
    def __init__(self, view_request: views.ViewRequest) -> None:
        self.view_request, self.progress, self.is_cancelled = view_request, 0.0, False
        self._lock = threading.Lock()

    def run(self) -> dict[str, Any]:
        try:
            with redirect_progress(self._update_progress):
                return {"text": views.render_view(self.view_request)}
        except InputError as error:
            problem = translate_error(error.problem, self.view_request.lang)
            return {"error": problem, "field": error.field}
        except CancelledError:
            return {}

    def _update_progress(self, done: int, total: int) -> None:
        if self.is_cancelled:
            raise CancelledError
        with self._lock:
            self.progress += done / max(total, 1)
