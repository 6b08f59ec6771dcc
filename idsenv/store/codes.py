"""Codes that people read off a screen and type."""

import re
import secrets

_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike on a projector


def new_code(groups: int) -> str:
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(groups))


def is_same_code(typed: str, code: str) -> bool:
    return secrets.compare_digest(
        *(re.sub(r"[\s-]", "", text).upper().encode(errors="replace") for text in (typed, code))
    )
