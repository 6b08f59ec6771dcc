"""Downloads that are made on request, and only for the person whose page offered them."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape
from weakref import WeakValueDictionary

import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from idsenv.errors import UserError
from idsenv.store import Assignment
from idsenv.ui.server.hosting import mode, workspace_for


@dataclass
class _Offer:
    workspace: str
    name: str
    content: Callable[[], bytes | str]
    holds: list[Assignment] = field(default_factory=list)  # those in force when its page read the store
    token: str = field(default_factory=lambda: secrets.token_urlsafe(16))


_offers: WeakValueDictionary[str, _Offer] = WeakValueDictionary()  # each lives as long as its browser session


def download(label: str, name: str, content: Callable[[], bytes | str]) -> None:
    """`name` is never users' text."""
    offer = st.session_state.get(f"download-{label}")
    if offer is None or offer.name != name:
        offer = st.session_state[f"download-{label}"] = _Offer(st.session_state["workspace"], name, content)
    offer.content, offer.holds = content, st.session_state["holds"]
    _offers[offer.token] = offer
    address = escape(f"{mode.base}/download/{offer.token}")
    attributes = f'class="idsenv-download" role="button" href="{address}" download="{escape(name)}"'
    st.html(f"<a {attributes}><span>{escape(label)}</span></a>", width="content")


def serve_download(request: Request) -> Response:
    try:
        offer, workspace = _offers.get(request.path_params["token"]), workspace_for(request.cookies)
        if offer is None or workspace is None or workspace.id != offer.workspace:
            raise UserError("There is no such download. Reload the page and try again.")
        if offer.holds != workspace.holds.now():
            raise UserError("The teacher has held back or released test scores. Reload the page and try again.")
        content = offer.content()
    except UserError as error:
        return PlainTextResponse(str(error), 404)
    headers = {"Content-Disposition": f'attachment; filename="{offer.name}"', "Cache-Control": "no-store"}
    return Response(content, headers=headers, media_type="application/octet-stream")
