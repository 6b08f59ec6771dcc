"""`idsenv defend`."""

from argparse import Namespace

from idsenv.cli.runs import changes_from, do_here
from idsenv.cli.studies import finish, grid_from
from idsenv.kinds import Defend
from idsenv.store import Store


def defend(options: Namespace) -> int:
    store = Store()
    workspace = store.workspace()
    parent = workspace.runs.get(options.run)
    workspace.runs.model(parent)  # this process would not wait for a detector that is still training
    changes = changes_from(options) | ({} if options.seed is None else {"seed": options.seed})
    if options.rules:
        changes["rules"] = ",".join(options.rules)
    if not options.grid and options.seeds is None and options.trials is None:
        return do_here(store, lambda: workspace.linked.start(Defend(), parent, changes), options)
    repeats = 3 if options.seeds is None else options.seeds
    study = workspace.studies.of_defenders(parent, changes, grid_from(options), repeats, options.trials)
    return finish(store, study, None, options)
