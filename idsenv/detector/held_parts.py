"""Figures by part, of which those on test are held back."""

from collections.abc import Mapping
from typing import Any, NoReturn

from idsenv.errors import UserError


class WithoutTest[T](dict[str, T]):
    """It does not hold the test's figure. Code that asks for it gets `why` as a `UserError`, and never a default."""

    def __init__(self, parts: Mapping[str, T], why: str) -> None:
        super().__init__({part: figure for part, figure in parts.items() if part != "test"})
        self.why = why

    def __missing__(self, part: str) -> NoReturn:
        raise UserError(self.why) if part == "test" else KeyError(part)

    def get(self, part: str, default: Any = None) -> Any:
        return self[part] if part == "test" else super().get(part, default)
