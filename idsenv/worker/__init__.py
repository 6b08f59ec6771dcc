"""Claims jobs from the store's queue and does them."""

import gc
import sys
from importlib import import_module

# For the guard, the bins, and any optimiser.
_IMPORTED_LATE = ("scipy.cluster.vq", "sklearn.tree", "torch._dynamo")


def warm_up(worker: str = "worker.tasks") -> None:
    """Import all that a run needs. Collecting garbage among those objects only wastes time, now and at exit.

    `worker` is that of one job. An evasion test needs no torch, which takes seconds to import.
    """
    gc.disable()
    # PyTorch's CUDA build would import its GPU compiler, which no run needs. It reports frozen objects as leaks.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]  # None makes the import fail
    try:
        import_module("idsenv.worker.jobs")
        import_module(f"idsenv.{worker.partition(':')[0]}")
        if "torch" in sys.modules:
            for module in _IMPORTED_LATE:
                import_module(module)
        gc.freeze()
    finally:
        if sys.modules["triton"] is None:
            del sys.modules["triton"]  # a user's own method may want it
        gc.enable()
