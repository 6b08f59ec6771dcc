"""`idsenv app`."""

from argparse import Namespace

from idsenv.errors import UserError
from idsenv.paths import DASHBOARD
from idsenv.store import Store
from idsenv.ui.server import launch


def app(options: Namespace) -> None:
    if options.port is not None and not 0 < options.port < 65536:
        raise UserError("The port must be from 1 to 65535.")
    Store()  # refuse a store that cannot be opened here, with a plain message
    launch(DASHBOARD / "app.py", options.port)
