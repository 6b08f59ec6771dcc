"""A simulated visitor: it speaks Streamlit's protocol as a browser does, and draws nothing."""

import re
import time
from contextlib import ExitStack

import requests
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect


class Visitor(ExitStack):
    def __init__(self, server, name=None, secret=None):
        """In a class, it joins under `name`, or already has the `secret` of a pass."""
        super().__init__()
        if name:
            joined = requests.post(f"{server.url}/join", {"code": server.code, "name": name}, allow_redirects=False)
            secret = joined.cookies["idsenv_pass"]
        headers = {"Cookie": f"idsenv_pass={secret}"} if secret else {}
        address = f"ws://127.0.0.1:{server.port}/_stcore/stream"
        self._socket = self.enter_context(connect(address, additional_headers=headers, max_size=None, compression=None))
        self._page = self._query = ""
        self._buttons = {}  # the id of the first with each label
        self.notices = []  # the text of each toast and message
        self.timer = None  # the fragment that a browser would refresh
        self.received = bytearray()

    def open(self, page, query=""):
        self._page, self._query = page, query
        return self._run()

    def press(self, label, times=1):
        """Each time, it is the button that was drawn before the first press."""
        click = {"widgets": [{"id": self._buttons[label], "trigger_value": True}]}
        return sum(self._run(widget_states=click) for _ in range(times))

    def refresh(self):
        return self._run(fragment_id=self.timer, is_auto_rerun=True)

    def _run(self, **state):
        """The seconds until the server has answered in full."""
        start, drawn = time.perf_counter(), {}
        self._socket.send(
            BackMsg(rerun_script={"page_name": self._page, "query_string": self._query, **state}).SerializeToString()
        )
        while True:
            self.received += (content := self._socket.recv(60))
            message = ForwardMsg.FromString(content)
            kind, element = message.WhichOneof("type"), message.delta.new_element
            assert not element.HasField("exception"), element.exception
            if element.HasField("button"):
                drawn.setdefault(element.button.label, element.button.id)
            elif element.HasField("toast") or element.HasField("alert"):
                self.notices.append(re.sub(r"[\\\u2060]", "", element.toast.body or element.alert.body))
            elif kind in ("navigation", "stop_auto_rerun"):  # a whole page, or the end of a timer
                self.timer = None
            elif kind == "auto_rerun":
                self.timer = message.auto_rerun.fragment_id
            elif kind == "script_finished" and message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                drawn = {}
            elif kind == "script_finished":
                self._buttons |= drawn
                return time.perf_counter() - start
