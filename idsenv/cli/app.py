"""`idsenv app`."""

import os
import socket
from argparse import Namespace

from idsenv.errors import UserError
from idsenv.paths import DASHBOARD
from idsenv.store import Store
from idsenv.ui.server.launch import EVERYWHERE, is_classroom_wanted, launch


def app(options: Namespace) -> None:
    if options.port is not None and not 0 < options.port < 65536:
        raise UserError("The port must be from 1 to 65535.")
    store = Store()  # refuse a store that cannot be opened here, with a plain message
    given = {"IDSENV_ADDRESS": options.address, "IDSENV_HOSTS": ",".join(options.host), "IDSENV_URL": options.url}
    if options.classroom or is_classroom_wanted():
        os.environ.update({name: value for name, value in given.items() if value}, IDSENV_CLASSROOM="1")
        _check_address(os.environ.get("IDSENV_ADDRESS"))
        os.environ.setdefault("IDSENV_ADDRESS", EVERYWHERE)
        store.classroom.open(options.new_code)
    elif any(given.values()) or options.new_code:
        raise UserError(
            "--address, --host, --url and --new-code go with --classroom. Without it, only this computer gets in."
        )
    launch(DASHBOARD / "app.py", options.port)


def _check_address(address: str | None) -> None:
    try:
        socket.create_server((address or "127.0.0.1", 0)).close()
    except OSError:
        raise UserError(f"'{address}' is not an IPv4 address of this computer.") from None
