"""Claims jobs from the store's queue and does them."""

import atexit
import gc
import sys
from importlib import import_module

# For the guard, the bins, and any optimiser.
_IMPORTED_LATE = ("scipy.cluster.vq", "sklearn.tree", "torch._dynamo")


def warm_up() -> None:
    """Import all that a run needs. Collecting garbage among those objects only wastes time, now and at exit."""
    gc.disable()
    try:
        for module in ("idsenv.worker.jobs", *_IMPORTED_LATE):
            import_module(module)
        gc.freeze()
        if "triton" in sys.modules:  # it comes with PyTorch's CUDA build, and reports frozen objects as leaks
            atexit.register(gc.unfreeze)
    finally:
        gc.enable()
