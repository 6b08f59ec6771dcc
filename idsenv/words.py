"""Small helpers for sentences."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """Such as "1 record" or "1,200 empty rows". In "row of totals", the plural goes on the part before "of"."""
    thing, of, rest = noun.partition(" of ")
    return f"{count:,} {thing}{'' if count == 1 else 's'}{of}{rest}"


def listed(items: Iterable[str], last_word: str = "and") -> str:
    """Such as "a, b and c", with each item once."""
    names = list(dict.fromkeys(items))
    return f"{', '.join(names[:-1])} {last_word} {names[-1]}" if len(names) > 1 else "".join(names)


def layer_sizes(hidden: Iterable[int]) -> str:
    return "x".join(map(str, hidden))


def as_typed(value: object) -> str:
    """A setting's value with all of its digits, but 10 for 10.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
