"""Small helpers for sentences."""


def counted(count: int, noun: str) -> str:
    """Such as "1 record" or "1,200 empty rows". In "row of totals", the plural goes on the part before "of"."""
    thing, of, rest = noun.partition(" of ")
    return f"{count:,} {thing}{'' if count == 1 else 's'}{of}{rest}"
