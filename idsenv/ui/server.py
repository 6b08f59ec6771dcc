"""The web server around the pages: who may reach it, and what lives as long as it does."""

import asyncio
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.web import cli

from idsenv.store import Store
from idsenv.store.pool import Pool


@cache
def the_store() -> Store:
    return Store()


@cache
def the_pool() -> Pool:
    return Pool(the_store().database)


def launch(script: Path, port: int | None) -> None:
    # As flags, so that no other Streamlit configuration on this computer can widen them.
    flags = ["--server.address=127.0.0.1", "--server.allowedHosts=localhost", "--server.allowedHosts=127.0.0.1"]
    flags += ["--browser.gatherUsageStats=false", *([f"--server.port={port}"] if port else [])]
    cli.main(["run", str(script), *flags], prog_name="streamlit")


def guards() -> list[Middleware]:
    """Streamlit checks the Host header of its socket alone; this covers pages, uploads and downloads too."""
    hosts = st.get_option("server.allowedHosts")
    return [Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False), Middleware(SameOriginOnly)]


class SameOriginOnly:
    """Refuses other web sites' requests. Streamlit would first ask an outside service for this computer's address."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
            await refuse(scope, receive, send, PlainTextResponse("Requests from other sites are refused.", 403))
        else:
            await self._app(scope, receive, send)


async def refuse(scope: Scope, receive: Receive, send: Send, response: ASGIApp) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
    else:
        await response(scope, receive, send)


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    the_pool().open_dashboard()
    url = f"http://127.0.0.1:{st.get_option('server.port')}"
    print(f"idsenv is at {url}  (Ctrl-C closes it; runs carry on)", flush=True)
    if not st.get_option("server.headless"):
        asyncio.get_running_loop().run_in_executor(None, webbrowser.open, url)
    try:
        yield
    finally:
        the_pool().close_dashboard()
