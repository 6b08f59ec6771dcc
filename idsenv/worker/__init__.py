"""Claims jobs from the store's queue and does them."""

import gc
from importlib import import_module


def warm_up() -> None:
    """Import all that a run needs. Collecting garbage among those objects only wastes time, now and at exit."""
    gc.disable()
    try:
        for module in ("idsenv.worker.jobs", "scipy.cluster.vq", "torch._dynamo"):  # the last comes with any optimiser
            import_module(module)
        gc.freeze()
    finally:
        gc.enable()
