"""The door of a classroom server. Without a pass, nothing behind it answers: no page, socket, upload or file."""

import asyncio
import re
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from html import escape
from string import Template
from urllib.parse import parse_qsl, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from idsenv.errors import StoreError, UserError
from idsenv.paths import asset
from idsenv.store import caps
from idsenv.store.classroom import FORM_ID_LENGTH, Person, is_same_name
from idsenv.ui.server.hosting import COOKIE, HEALTH, mode, refuse, the_store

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
        if response:
            await refuse(scope, receive, send, response)
        else:
            await self._app(scope, receive, partial(_send_unstored, send))

    async def _answer(self, scope: Scope, receive: Receive) -> Response | None:
        """None lets the request through."""
        connection, path = HTTPConnection(scope), scope["path"].removeprefix(mode.base)
        if scope["type"] == "http" and path == HEALTH:
            return None
        secret = connection.cookies.get(COOKIE)
        person = await run_in_threadpool(self._classroom.person, secret)
        if scope["type"] == "http" and path == "/teacher":
            return await self._admit_teacher(Request(scope, receive))
        if scope["type"] == "http" and path == "/join":
            return await self._join(Request(scope, receive), person)
        if person is None:
            if scope.get("method") != "GET" or "text/html" not in connection.headers.get("accept", ""):
                return PlainTextResponse("Join the class first.", 403)
            if await run_in_threadpool(self._classroom.was_teacher, secret):
                return PlainTextResponse(
                    "The teacher's link has been replaced. Open the new one, which the server printed.", 403
                )
            wanted = f"{path}?{connection.url.query}".rstrip("?")
            return RedirectResponse(f"{mode.base}/join?{urlencode({'next': wanted})}", 303)
        if path.startswith("/media"):  # Streamlit's own files have no owner; ours go through /download
            return PlainTextResponse("Not found.", 404)
        if scope.get("method") == "PUT":
            return self._check_upload(person, connection.headers.get("content-length", ""))
        return None

    async def _guess[T](self, request: Request, check: Callable[[], T]) -> T:
        """Guesses from one address take turns, and a wrong one holds the turn: guessing in parallel gains nothing."""
        address = request.client.host if request.client else ""
        if self._waiting[address] >= _MOST_WAITING:
            raise UserError("Too many tries are waiting. Try again in a minute.")
        self._waiting[address] += 1
        try:
            async with self._turns[address]:
                if not (result := await run_in_threadpool(check)):
                    await asyncio.sleep(WRONG_GUESS_SECONDS)
                return result
        finally:
            self._waiting[address] -= 1
            if not self._waiting[address]:
                del self._waiting[address], self._turns[address]

    async def _admit_teacher(self, request: Request) -> Response:
        key = request.query_params.get("key", "")
        with suppress(UserError):
            if secret := await self._guess(request, lambda: self._classroom.teachers_pass(key)):
                return _with_pass(request, "/Class", secret, stays=True)
        return PlainTextResponse("That is not the teacher's link. It is printed when the server starts.", 403)

    async def _join(self, request: Request, person: Person | None) -> Response:
        """Someone who is signed in gets the form too, since the computer may have changed hands."""
        if request.method != "POST":
            return _form(dict(request.query_params), person)
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > _MOST_FORM_BYTES:
            return PlainTextResponse("That form is too large.", 413)
        body = await request.body()
        fields = dict(parse_qsl(body.decode(errors="replace")))
        classroom = self._classroom
        try:
            if "personal" in fields:
                if not (secret := await self._guess(request, lambda: classroom.returning_pass(fields["personal"]))):
                    raise UserError("That is nobody's personal code. The teacher can look yours up.")
            elif not await self._guess(request, lambda: classroom.is_code(fields.get("code", ""))):
                raise UserError("That is not the join code. Ask the teacher.")
            elif person and person.role == "student" and is_same_name(person.name, fields.get("name", "")):
                secret = request.cookies[COOKIE]  # this browser's pass shows that the name is their own
            else:
                name, form, number = (fields.get(key, "") for key in ("name", "form", "number"))
                secret = await run_in_threadpool(classroom.join, name, form, number)
        except UserError as error:
            return _form(fields, person, str(error))
        if (old := request.cookies.get(COOKIE)) and old != secret:
            await run_in_threadpool(classroom.sign_out, old)
        is_own_page = re.fullmatch(r"/[A-Z][a-z]+(\?[!-~]*)?", fields.get("next", ""))
        return _with_pass(request, fields["next"] if is_own_page else "/", secret, "stay" in fields)

    def _check_upload(self, person: Person, length: str) -> Response | None:
        """Uploads wait in memory, and the cap on one file does not limit how many there are."""
        if not length.isdecimal():
            return PlainTextResponse("An upload must give its length.", 411)
        now = time.monotonic()
        recent = [(when, size) for when, size in self._uploads[person.id] if now - when < 600]
        self._uploads[person.id] = recent
        if int(length) > (caps.UPLOAD_MB + 1) << 20:
            return PlainTextResponse(f"In a class, a file may have {caps.UPLOAD_MB} MB.", 413)
        total = int(length) + sum(size for _, size in recent)
        if person.role == "student" and total > caps.UPLOAD_MB_IN_TEN_MINUTES << 20:
            return PlainTextResponse(f"A student may upload {caps.UPLOAD_MB_IN_TEN_MINUTES} MB in ten minutes.", 429)
        recent.append((now, int(length)))
        return None


async def _send_unstored(send: Send, message: Message) -> None:
    """After signing out, Back must ask the server for a page again."""
    if message["type"] == "http.response.start":
        headers = MutableHeaders(scope=message)
        if headers.get("content-type", "").startswith("text/html"):
            headers["cache-control"] = "no-store"
    await send(message)


def _form(fields: dict[str, str], person: Person | None, problem: str = "") -> Response:
    values = {name: escape(fields.get(name, "")) for name in ("code", "name", "number", "next")}
    values["form"] = secrets.token_hex(FORM_ID_LENGTH // 2)  # so that a form that is sent twice joins once
    ticked = "checked" if problem and "stay" in fields else ""  # as it was sent. A link cannot tick it
    values["stay_joining"] = "" if "personal" in fields else ticked
    values["stay_returning"] = ticked if "personal" in fields else ""
    values["base"] = escape(mode.base)
    link = (
        f'<a href="{values["base"]}/">Go on as {escape(person.name)}</a>, or sign in as someone else.' if person else ""
    )
    values["signed_in"] = link
    page = Template(asset("join.html")).substitute(values, problem=escape(problem), logo=asset("logo.svg"))
    return HTMLResponse(page, 403 if problem else 200, _PRIVATE)


def _with_pass(request: Request, target: str, secret: str, stays: bool) -> Response:
    """A redirect, so that no secret stays in the address bar. Unless the pass `stays`, closing the browser ends it."""
    response = RedirectResponse(mode.base + target, 303, _PRIVATE)
    is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"), request.state.origin_scheme)
    seconds = _PASS_SECONDS if stays else None
    response.set_cookie(COOKIE, secret, seconds, path=mode.base or "/", httponly=True, samesite="lax", secure=is_secure)
    return response
