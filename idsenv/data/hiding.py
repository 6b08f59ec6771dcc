"""Keeping attacks out of training on purpose, to see whether they are still caught."""

from collections.abc import Iterable, Sequence

from idsenv.config import SettingsError
from idsenv.data.labels import Labels, label_key
from idsenv.data.reading.names import quoted


def check_hidden(wanted: Sequence[str], attacks: Iterable[str]) -> None:
    known = {label_key(name): name for name in attacks}
    if unknown := [name for name in wanted if label_key(name) not in known]:
        problem = f"The training data has no attack {quoted(unknown)}. It has {quoted(known.values(), 60)}."
        raise SettingsError({"hide": problem})


def classes_left(wanted: Sequence[str], classes: list[str], attacks: Sequence[str], labels: Labels) -> list[str]:
    """The classes that still have training records. `attacks` are the attack classes and their finer names."""
    if not wanted:
        return classes
    check_hidden(wanted, attacks)
    hidden = set(map(label_key, wanted))
    left = []
    for name in classes:
        members = [label_key(attack) for attack in attacks if attack not in classes and labels.class_of(attack) == name]
        if label_key(name) not in hidden and not (members and hidden.issuperset(members)):
            left.append(name)
    if len(left) < 2:
        raise SettingsError({"hide": "Training needs at least two classes to tell apart. Hide fewer attacks."})
    return left
