"""`idsenv app`."""

import socket
from argparse import Namespace

from idsenv.errors import UserError
from idsenv.paths import DASHBOARD
from idsenv.store import Store
from idsenv.ui.server.launch import launch, launch_classroom


def app(options: Namespace) -> None:
    if options.port is not None and not 0 < options.port < 65536:
        raise UserError("The port must be from 1 to 65535.")
    Store()  # refuse a store that cannot be opened here, with a plain message
    if options.classroom:
        _check_address(options.address)
        launch_classroom(DASHBOARD / "app.py", options.port, options.address, options.host, options.new_code)
    elif options.address or options.host or options.new_code:
        raise UserError("--address, --host and --new-code go with --classroom. Without it, only this computer gets in.")
    else:
        launch(DASHBOARD / "app.py", options.port)


def _check_address(address: str | None) -> None:
    try:
        socket.create_server((address or "127.0.0.1", 0)).close()
    except OSError:
        raise UserError(f"'{address}' is not an IPv4 address of this computer.") from None
