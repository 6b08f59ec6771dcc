"""The web server around the pages: where it listens, who may reach it, and what lives as long as it does."""

import asyncio
import socket
import webbrowser
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.web import cli

from idsenv.errors import UserError
from idsenv.store import caps
from idsenv.ui.server.downloads import serve_download
from idsenv.ui.server.gate import ClassGate
from idsenv.ui.server.hosting import mode, refuse, the_pool, the_store

_LOOPBACK = ("127.0.0.1", "localhost")
_EVERYWHERE = "0.0.0.0"


def launch(script: Path, port: int | None, address: str = _LOOPBACK[0], flags: Sequence[str] = ()) -> None:
    # As flags, so that no other Streamlit configuration on this computer can widen them.
    hosts = [f"--server.allowedHosts={host}" for host in dict.fromkeys([*mode.hosts, *_LOOPBACK])]
    fixed = [f"--server.address={address}", *hosts, "--browser.gatherUsageStats=false", "--server.enableAgentApi=false"]
    cli.main(["run", str(script), *fixed, *flags, *([f"--server.port={port}"] if port else [])], prog_name="streamlit")


def launch_classroom(script: Path, port: int | None, address: str | None, names: Sequence[str], new_code: bool) -> None:
    the_store().classroom.open(new_code)
    address = address or _EVERYWHERE
    mode.is_classroom = True
    mode.hosts = [*names, *(_own_addresses() if address == _EVERYWHERE else [address])]
    launch(script, port, address, [f"--server.maxUploadSize={caps.UPLOAD_MB}", "--client.showErrorDetails=none"])


def app_options() -> dict[str, Any]:
    """The arguments of `st.App`."""
    if not mode.is_classroom and st.get_option("server.address") not in _LOOPBACK:
        raise SystemExit("idsenv listens on this computer alone. To share it, run: idsenv app --classroom")
    try:
        the_store()
    except UserError as error:
        raise SystemExit(f"idsenv: {error}") from None
    # Streamlit checks the Host header of its socket alone; this covers pages, uploads and downloads too.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=st.get_option("server.allowedHosts"), www_redirect=False)
    return {
        "middleware": [hosts, Middleware(_SameOriginOnly), *([Middleware(ClassGate)] if mode.is_classroom else [])],
        "routes": [Route("/download/{token}", serve_download)],
        "lifespan": _lifespan,
    }


def base_urls() -> list[str]:
    return [f"http://{host}:{st.get_option('server.port')}" for host in mode.hosts]


class _SameOriginOnly:
    """Refuses other web sites' requests. Streamlit would first ask an outside service for this computer's address."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
            await refuse(scope, receive, send, PlainTextResponse("Requests from other sites are refused.", 403))
        else:
            await self._app(scope, receive, send)


def _own_addresses() -> list[str]:
    """Read from the network interfaces, so that nothing is sent anywhere to find out."""
    state = psutil.net_if_stats()
    every = (
        address
        for name, addresses in psutil.net_if_addrs().items()
        if name in state and state[name].isup
        for address in addresses
    )
    found = [
        address.address
        for address in every
        if address.family == socket.AF_INET and not address.address.startswith("127.")
    ]
    return found or [_LOOPBACK[0]]


def _send_without_delay() -> None:
    """Streamlit's socket leaves Nagle's algorithm on, which holds back the end of a page for 40 ms."""
    for connection in psutil.Process().net_connections("tcp"):
        if connection.status == psutil.CONN_LISTEN and connection.fd >= 0:  # Windows does not tell the descriptor
            with socket.fromfd(connection.fd, connection.family, connection.type) as listening:
                listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


@asynccontextmanager
async def _lifespan(_: object) -> AsyncIterator[None]:
    the_pool().open_dashboard()
    _send_without_delay()
    start = base_urls()[0]
    lines = [f"idsenv is at {start}"]
    if mode.is_classroom:
        classroom = the_store().classroom
        start = f"{start}/teacher?key={classroom.teacher_key}"
        lines = [f"Students: {url}/join?code={classroom.code}" for url in base_urls()]
        lines += [f"Join code: {classroom.code}", f"Teacher (keep it private): {start}"]
    print("\n".join([*lines, "Ctrl-C closes the dashboard; runs carry on."]), flush=True)
    if not st.get_option("server.headless"):
        asyncio.get_running_loop().run_in_executor(None, webbrowser.open, start)
    try:
        yield
    finally:
        the_pool().close_dashboard()
