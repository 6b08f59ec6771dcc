"""`idsenv evade`."""

from argparse import Namespace

from idsenv.cli.runs import changes_from, do_here
from idsenv.kinds import Evade
from idsenv.store import Store


def evade(options: Namespace) -> int:
    store = Store()
    workspace = store.workspace()
    parent = workspace.runs.get(options.run)
    workspace.runs.model(parent)  # this process would not wait for a detector that is still training
    return do_here(store, lambda: workspace.linked.start(Evade(), parent, changes_from(options)), options)
