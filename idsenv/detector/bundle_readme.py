"""The README inside a bundle."""

from idsenv.data.reading.flow_tools import COMMON_MEANING
from idsenv.detector.model import Detector
from idsenv.detector.report import Report

_TEXT = """\
# Intrusion detector trained with idsenv

Trained as: {learner}, with hidden layer sizes {hidden}.
Test {scores}, from one seed and {records:,} records. Protocol:

    {protocol}

Its rule: an alarm when the best attack's Q-value is more than {threshold:g} above normal's.
The novelty guard is {guard}.{without_guard}
{notes}
Its verdicts, by index:

{classes}

The columns it needs:

{columns}
{common}
## With idsenv

    idsenv predict THIS_BUNDLE.zip traffic.csv --out verdicts.csv
    idsenv explain THIS_BUNDLE.zip traffic.csv --row 1

`explain` says why a record got its verdict. It compares the record with `typical` in `detector.json`, which has one
usual value for each column. Verdicts do not depend on those values.

## With onnxruntime alone

`detector.onnx` takes the raw columns, and includes the encoder and the rule. Run this in the unpacked bundle, beside a
clean `traffic.csv` with a header. Numbers must be plain: convert hex ports or decimal commas first.

```python
import onnxruntime
import pandas as pd

session = onnxruntime.InferenceSession("detector.onnx")
traffic = pd.read_csv("traffic.csv").rename(columns=lambda name: " ".join(name.split()))
columns = {{
    item.name: pd.to_numeric(traffic[item.name], errors="coerce").to_numpy(float)
    if item.type == "tensor(double)"
    else traffic[item.name].fillna("").astype(str).str.normalize("NFKC").to_numpy(object)
    for item in session.get_inputs()
}}
verdicts, q_values, *unfamiliar_and_novelty = session.run(None, columns)
```
"""

_COMMON = f"""
These are common columns: {COMMON_MEANING}.
idsenv converts captures and the files of Zeek, Suricata, Argus, nfdump and other flow tools to them. Without idsenv,
convert them yourself.
"""

_COMMON_TO_CONVERT = f"\nConvert your traffic to common columns first: {COMMON_MEANING}.\n"

_STOCK_DQN = """
## With Stable-Baselines3 alone

`dqn.zip` is the network alone as a stock DQN, whatever trained it, with no threshold or guard.
`DQN.load` unpickles, so only load one from someone you trust.
The network takes encoded records, which `encoder` in `detector.json` describes:

"""

_CODE = """\
```python
import json

import numpy as np
import pandas as pd
from {library} import {algorithm}

with open("{encoder_file}", encoding="utf-8") as file:
    detector = json.load(file)
traffic = pd.read_csv("traffic.csv").rename(columns=lambda name: " ".join(name.split()))
inputs, hats = [], []
for item in detector["encoder"]["inputs"]:
    column = traffic[item["name"]]
    if item["kind"] != "number":
        words = column.astype(str).str.normalize("NFKC").str.strip()
        words = words.str.lower() if item["kind"] == "text" else words
        inputs += [words == category for category in item["categories"]]
        continue
    raw = pd.to_numeric(column, errors="coerce").to_numpy(float)
    x = np.nan_to_num(raw, nan=item["fill"], posinf=item["high"], neginf=item["low"])
    if detector["encoder"]["scaling"] == "log-standard":
        x = np.sign(x) * np.log1p(np.abs(x))
    inputs.append(np.clip((x - item["centre"]) / item["scale"], -10, 10))
    for heights in np.eye(len(item["edges"])):  # a hat is 1 at its own edge, and 0 at all others
        hats.append(np.interp(inputs[-1].astype(np.float32), item["edges"], heights))
    if item["flags_gaps"]:
        inputs.append(np.isnan(raw))

model = {algorithm}.load("{model_file}")
actions, _ = model.predict(np.column_stack(inputs + hats).astype(np.float32), deterministic=True)
verdicts = [detector["classes"][action] for action in actions]
```
"""

_OWN_NETWORK = """\
# Intrusion detector trained with idsenv

Trained as: {learner}. Its network is not made of dense ReLU layers alone, so this is not a model bundle, and idsenv
does not read it. `model.zip` is the model as Stable-Baselines3 saved it. Loading that unpickles it, which can run code,
so only load one from someone you trust. `encoder.json` describes the inputs, and names the libraries' versions.

{scores}
One seed and {records:,} records. Protocol:

    {protocol}
{notes}{common}
Run this in the unpacked folder, beside a clean `traffic.csv` with a header. It gives the verdicts of the network alone,
with no threshold or guard.

"""


def own_network_readme(detector: Detector, report: Report, loaded_by: str) -> str:
    scores = f"The network alone has test {report.without_guard('test').summary}."
    if detector.alarm_threshold:
        scores = (
            f"With an alarm threshold of {detector.alarm_threshold:g}, which the code below does not apply, it has "
            f"test {report.without_guard('test').summary}."
        )
    library, algorithm = loaded_by.split(".")
    return _OWN_NETWORK.format(
        learner=report.config.learner,
        scores=scores,
        records=report.test.records,
        protocol=_one_line(report.protocol.text),
        notes="".join(f"\n    {_one_line(note)}\n" for note in report.notes),
        common=_COMMON_TO_CONVERT if detector.common_columns else "",
    ) + _CODE.format(library=library, algorithm=algorithm, encoder_file="encoder.json", model_file="model.zip")


def readme(detector: Detector, report: Report, has_dqn: bool) -> str:
    notes = [*report.notes, report.test.few_records_note("test records")]
    # Indented lines are code to Markdown, so users' names stay text.
    code = _CODE.format(
        library="stable_baselines3", algorithm="DQN", encoder_file="detector.json", model_file="dqn.zip"
    )
    return (_TEXT + _STOCK_DQN + code if has_dqn else _TEXT).format(
        common=_COMMON if detector.common_columns else "",
        learner=report.config.learner,
        without_guard=_without_guard(report),
        threshold=detector.alarm_threshold,
        guard="off" if detector.cutoff is None else f"on, with a budget of {100 * detector.novelty_budget:g}%",
        notes="".join(f"\n    {_one_line(note)}\n" for note in notes if note),
        hidden=" x ".join(map(str, detector.layer_sizes)),
        scores=report.test.summary,
        records=report.test.records,
        protocol=_one_line(report.protocol.text),
        classes="\n".join(f"    {index}  {_one_line(name)}" for index, name in enumerate(detector.classes)),
        columns="\n".join(f"    {_one_line(name)} ({kind})" for name, kind in detector.encoder.features.items()),
    )


def _without_guard(report: Report) -> str:
    if report.agent_test is None:
        return ""
    text = f"\nThe scores above include it. The agent alone has test {report.agent_test.summary}."
    if report.matched_test:
        text += f"\nWith its threshold lowered to the same false alarms, it has {report.matched_test.summary}."
    return text


def _one_line(text: str) -> str:
    return " ".join(text.split())
