"""A run's curves and scores as plain tables."""

import pandas as pd

from idsenv.store.run import Run
from idsenv.store.runs import Curves


def curves_table(curves: Curves) -> pd.DataFrame:
    return pd.DataFrame(curves).rename(columns={"accuracy": "validation_accuracy", "macro_f1": "validation_macro_f1"})


def scores_table(run: Run) -> pd.DataFrame:
    """One row for each figure, with the records it was measured on."""
    rows = []
    protocol = run.protocol.text if run.protocol else ""
    for part, score, how in (("validation", run.validation, "held out of training"), ("test", run.test, protocol)):
        if score is None:
            continue
        scopes = [("all classes", score.model_dump(include={"accuracy", "macro_f1", "largest_class_accuracy"}))]
        each = [("alarm", score.alarm), *((f"class {name}", own) for name, own in score.per_class.items())]
        scopes += [(scope, own.model_dump(exclude={"matrix"})) for scope, own in each if own]
        rows += [(part, how, scope, metric, value) for scope, values in scopes for metric, value in values.items()]
    return pd.DataFrame(rows, columns=["records", "protocol", "scope", "metric", "value"])
