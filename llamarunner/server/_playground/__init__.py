"""The page at `/`, and the routes that only it calls."""

from .._http.endpoint import Route
from .exporting import export
from .facts import facts
from .markdown import parse_markdown
from .page import PAGE_ROUTES
from .pictures import check_picture
from .reply import reply
from .settings import check, import_stack
from .trace import trace

__all__ = ["PAGE_ROUTES", "ROUTES"]

ROUTES = [
    Route("GET", "/playground/facts", facts, opens_model=False),
    Route("POST", "/playground/reply", reply, can_stream=True),
    Route("POST", "/playground/trace", trace),
    Route("POST", "/playground/markdown", parse_markdown, opens_model=False),
    Route("POST", "/playground/check", check, opens_model=False),
    Route("POST", "/playground/import", import_stack, opens_model=False),
    Route("POST", "/playground/export", export),
    Route("POST", "/playground/picture", check_picture),
]
