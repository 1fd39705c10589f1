"""The labelling page's routes. Each sits under a secret token, the page's own files included."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, Field

from empcurate.errors import RunStopped
from empcurate.review.assignments import Assignments
from empcurate.review.labels import SETTLED, Label
from empcurate.review.tasks import Task
from empcurate.store.home import shipped

_LARGEST_BODY = 100_000
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _identity(name: str) -> str:
    """`Ana` on a laptop and `ana ` on a phone are one verifier."""
    name = " ".join(name.casefold().split())
    if name in ("", SETTLED):
        raise ValueError("choose another name")
    return name


Name = Annotated[str, Field(max_length=60), AfterValidator(_identity)]
ItemId = Annotated[int, Field(ge=0, lt=2**62)]


class Wanted(BaseModel):
    name: Name
    skipped: set[int] = set()


class Undo(BaseModel):
    name: Name
    item: ItemId


class Ruling(BaseModel):
    item: ItemId
    label: str


class Vote(Ruling):
    name: Name
    note: str = Field("", max_length=2000)


def build_app(
    assignments: Assignments, task: Task, verifier_token: str, owner_token: str
) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    files = {path.name: path for path in shipped("annotation_ui").iterdir()}

    @app.middleware("http")
    async def guard(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        _, token, *route = request.scope["path"].split("/")
        owner, verifier = (
            secrets.compare_digest(token.encode(), t.encode())
            for t in (owner_token, verifier_token)
        )
        owners_only = any(part.startswith(("overview", "settle")) for part in route)
        origin, length = request.headers.get("origin"), request.headers.get("content-length", "")
        foreign = origin is not None and urlsplit(origin).netloc != request.headers.get("host")
        if not (owner or (verifier and not owners_only)) or foreign:
            response = Response("Use the whole link that `empcurate verify` printed.", 403)
        elif request.method == "POST" and not (length.isdigit() and int(length) <= _LARGEST_BODY):
            response = Response("The request is too large.", 413)
        else:
            response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(RunStopped)
    async def unsaved(_: Request, error: RunStopped) -> Response:
        return JSONResponse({"detail": "The label could not be saved on the server."}, 503)

    def checked(vote: Ruling) -> str:
        if vote.label not in (c.value for c in task.choices) or not assignments.store.batch_of(
            vote.item
        ):
            raise HTTPException(422, "There is no such item or label.")
        return vote.label

    @app.get("/{token}/api/task")
    async def describe() -> dict[str, Any]:
        return asdict(task)

    @app.post("/{token}/api/next")
    async def hand_out(wanted: Wanted) -> dict[str, Any]:
        return assignments.hand_out(wanted.name, wanted.skipped)

    @app.post("/{token}/api/label")
    async def label(vote: Vote) -> dict[str, bool]:
        assignments.store.add([(vote.item, Label(vote.name, "person", checked(vote), vote.note))])
        return {"saved": True}

    @app.post("/{token}/api/undo")
    async def undo(asked: Undo) -> dict[str, bool]:
        if not assignments.store.withdraw(asked.item, asked.name):
            raise HTTPException(409, "That batch has closed, so the label stands.")
        return {"saved": True}

    @app.get("/{token}/api/overview")
    async def overview() -> dict[str, Any]:
        return assignments.overview()

    @app.post("/{token}/api/settle")
    async def settle(ruling: Ruling) -> dict[str, bool]:
        if not assignments.settle(ruling.item, checked(ruling)):
            raise HTTPException(409, "That item cannot be settled now.")
        return {"saved": True}

    @app.get("/{token}/{name:path}")
    async def page(name: str) -> Response:
        path = files.get({"": "index.html", "overview": "overview.html"}.get(name, name))
        if path is None:
            raise HTTPException(404)
        return Response(path.read_bytes(), media_type=_TYPES.get(path.suffix))

    return app
