"""The user's methods as a run recorded them, against those that are registered now."""

import difflib
from collections.abc import Iterable

from idsenv.methods import TABLES, check_registered
from idsenv.user_code import MethodKind, MethodSource

_MOST_DIFF_LINES = 20


def sources_now(used: Iterable[tuple[MethodKind, str]]) -> list[MethodSource]:
    """Of those methods that are the user's. It refuses a method that is not registered."""
    sources = []
    for kind, name in used:
        check_registered(kind, name)
        if source := TABLES[kind][name].source:
            sources.append(source)
    return sources


def changed_since(recorded: Iterable[MethodSource]) -> list[tuple[MethodSource, MethodSource]]:
    """Each method that has other code now, as it was and as it is."""
    pairs = ((old, TABLES[old.kind][old.name].source) for old in dict.fromkeys(recorded))
    return [(old, new) for old, new in pairs if new and new.hash != old.hash]


def change_sentence(old: MethodSource, new: MethodSource) -> str:
    return f"The code of the {old.kind} {old.name} has changed: its hash was {old.hash}, and is now {new.hash}."


def changed_lines(old: MethodSource, new: MethodSource) -> str:
    """Each line that went starts with -, and each line that came with +."""
    lines = [line for line in difflib.ndiff(old.text.splitlines(), new.text.splitlines()) if line[0] in "+-"]
    if len(lines) > _MOST_DIFF_LINES:
        lines = [*lines[:_MOST_DIFF_LINES], f"and {len(lines) - _MOST_DIFF_LINES} more lines"]
    return "\n".join(lines)
