"""The door of a classroom server. Without a pass, nothing behind it answers: no page, socket, upload or file."""

import asyncio
import re
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from html import escape
from string import Template
from urllib.parse import parse_qsl, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from idsenv.errors import StoreError, UserError
from idsenv.paths import asset
from idsenv.store import caps
from idsenv.store.classroom import FORM_ID_LENGTH, Member
from idsenv.ui.server.hosting import COOKIE, refuse, the_store

WRONG_GUESS_SECONDS = 1.0
_MOST_WAITING, _MOST_FORM_BYTES, _PASS_SECONDS = 50, 8192, 180 * 86400
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Frame-Options": "DENY"}


class ClassGate:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._classroom = app, the_store().classroom
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: Counter[str] = Counter()
        self._uploads: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = None if scope["type"] == "lifespan" else await self._answer(scope, receive)
        except StoreError:  # its own message has a path of this computer, and the visitor may be anyone
            response = PlainTextResponse("The server cannot read its file store.db. Tell the teacher.", 503)
        await (refuse(scope, receive, send, response) if response else self._app(scope, receive, send))

    async def _answer(self, scope: Scope, receive: Receive) -> Response | None:
        """None lets the request through."""
        connection, path = HTTPConnection(scope), scope["path"]
        member = await run_in_threadpool(self._classroom.member, connection.cookies.get(COOKIE))
        if scope["type"] == "http" and path == "/teacher":
            return await self._admit_teacher(Request(scope, receive))
        if scope["type"] == "http" and path == "/join":
            return RedirectResponse("/", 303) if member else await self._join(Request(scope, receive))
        if member is None:
            if scope.get("method") == "GET" and "text/html" in connection.headers.get("accept", ""):
                wanted = f"{path}?{connection.url.query}".rstrip("?")
                return RedirectResponse(f"/join?{urlencode({'next': wanted})}", 303)
            return PlainTextResponse("Join the class first.", 403)
        if path.startswith("/media"):  # Streamlit's own files have no owner; ours go through /download
            return PlainTextResponse("Not found.", 404)
        if scope.get("method") == "PUT":
            return self._check_upload(member, connection.headers.get("content-length", ""))
        return None

    async def _is_right(self, request: Request, check: Callable[[], object]) -> bool:
        """Guesses from one address take turns, and a wrong one holds the turn: guessing in parallel gains nothing."""
        address = request.client.host if request.client else ""
        if self._waiting[address] >= _MOST_WAITING:
            raise UserError("Too many tries are waiting. Try again in a minute.")
        self._waiting[address] += 1
        try:
            async with self._turns[address]:
                if not (is_right := bool(await run_in_threadpool(check))):
                    await asyncio.sleep(WRONG_GUESS_SECONDS)
                return is_right
        finally:
            self._waiting[address] -= 1
            if not self._waiting[address]:
                del self._waiting[address], self._turns[address]

    async def _admit_teacher(self, request: Request) -> Response:
        key = request.query_params.get("key", "")
        with suppress(UserError):
            if await self._is_right(
                request, lambda: (found := self._classroom.member(key)) and found.role == "teacher"
            ):
                return _with_pass(request, "/Class", key)
        return PlainTextResponse("That is not the teacher's link. It is printed when the server starts.", 403)

    async def _join(self, request: Request) -> Response:
        if request.method != "POST":
            return _form(dict(request.query_params))
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > _MOST_FORM_BYTES:
            return PlainTextResponse("That form is too large.", 413)
        fields = dict(parse_qsl((await request.body()).decode(errors="replace")))
        try:
            if not await self._is_right(request, lambda: self._classroom.is_code(fields.get("code", ""))):
                raise UserError("That is not the join code. Ask the teacher.")
            secret = await run_in_threadpool(self._classroom.join, fields.get("name", ""), fields.get("form", ""))
        except UserError as error:
            return _form(fields, str(error))
        is_own_page = re.fullmatch(r"/[A-Z][a-z]+(\?[!-~]*)?", fields.get("next", ""))
        return _with_pass(request, fields["next"] if is_own_page else "/", secret)

    def _check_upload(self, member: Member, length: str) -> Response | None:
        """Uploads wait in memory, and the cap on one file does not limit how many there are."""
        if not length.isdecimal():
            return PlainTextResponse("An upload must give its length.", 411)
        now = time.monotonic()
        recent = self._uploads[member.id] = [
            (when, size) for when, size in self._uploads[member.id] if now - when < 600
        ]
        if int(length) > (caps.UPLOAD_MB + 1) << 20:
            return PlainTextResponse(f"In a class, a file may have {caps.UPLOAD_MB} MB.", 413)
        if (
            member.role == "student"
            and int(length) + sum(size for _, size in recent) > caps.UPLOAD_MB_IN_TEN_MINUTES << 20
        ):
            return PlainTextResponse(f"A student may upload {caps.UPLOAD_MB_IN_TEN_MINUTES} MB in ten minutes.", 429)
        recent.append((now, int(length)))
        return None


def _form(fields: dict[str, str], problem: str = "") -> Response:
    values = {name: escape(fields.get(name, "")) for name in ("code", "name", "next")}
    values["form"] = secrets.token_hex(FORM_ID_LENGTH // 2)  # so that a form that is sent twice joins once
    page = Template(asset("join.html")).substitute(values, problem=escape(problem), logo=asset("logo.svg"))
    return HTMLResponse(page, 403 if problem else 200, _PRIVATE)


def _with_pass(request: Request, target: str, secret: str) -> Response:
    """A redirect, so that the secret does not stay in the address bar."""
    response = RedirectResponse(target, 303, _PRIVATE)
    is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(COOKIE, secret, _PASS_SECONDS, httponly=True, samesite="lax", secure=is_secure)
    return response
