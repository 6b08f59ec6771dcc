"""A range of a setting, such as 0.0001..0.01: reading it, and turning a random share into one of its values."""

import math
import re
from collections.abc import Sequence
from typing import Any, Self, get_args

from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.errors import UserError

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,2})?"
_RANGE = re.compile(rf"\s*({_NUMBER})\s*\.\.\s*({_NUMBER})\s*")
_NUMBERS_KEPT_AS_TEXT = {"hidden_ratio": float, "hidden": int}
_LOG_FROM_RATIO = 10
_DIGITS = 2


class Range(BaseModel):
    """Both ends are included."""

    low: float
    high: float
    is_whole: bool
    is_log: bool

    @classmethod
    def among(cls, key: str, values: Sequence[Any]) -> Self | None:
        """The range that an axis gives, or None if the axis is a list of values."""
        texts = [value for value in values if isinstance(value, str) and ".." in value]
        number_type = _number_type(key)
        if number_type is None:  # two dots can be part of a name, such as a column's
            if key in RunConfig.model_fields and any(map(_RANGE.fullmatch, texts)):
                raise UserError(f"{key} is not a number, so it cannot have a range. List its values instead.")
            return None
        if not texts:
            return None
        if len(values) > 1:
            raise UserError(f"Give {key} either one range or a list of values.")
        if not (ends := _RANGE.fullmatch(texts[0])):
            raise UserError(f"The range of {key} must be two numbers with two dots between them, such as 0.1..0.5.")
        low, high = map(float, ends.groups())
        if low >= high:
            raise UserError(f"The range of {key} must go from a lower number to a higher one. It is {texts[0]}.")
        if number_type is int and not (low.is_integer() and high.is_integer()):
            raise UserError(f"{key} is a whole number, so the ends of its range must be whole numbers too.")
        is_log = low > 0 and round(high / low, 9) >= _LOG_FROM_RATIO
        return cls(low=low, high=high, is_whole=number_type is int, is_log=is_log)

    @property
    def ends(self) -> list[float]:
        return [int(end) if self.is_whole else end for end in (self.low, self.high)]

    def at(self, share: float) -> float:
        """The value this far along the range, for a share from 0 up to 1, rounded so that it is easy to read."""
        top = self.high + 1 if self.is_whole else self.high  # so that the highest whole number gets its share
        if self.is_log:
            exact = self.low * (top / self.low) ** share
            size = exact
        else:
            exact = self.low + (top - self.low) * share
            size = self.high - self.low
        places = _DIGITS - math.ceil(math.log10(size))
        rounded = round(math.floor(exact) if self.is_whole else exact, places)
        low, high = self.ends
        return min(max(rounded, low), high)

    def __str__(self) -> str:
        return f"from {self.low:.15g} to {self.high:.15g}, on a {'log' if self.is_log else 'linear'} scale"


def _number_type(key: str) -> type | None:
    if key in _NUMBERS_KEPT_AS_TEXT:
        return _NUMBERS_KEPT_AS_TEXT[key]
    field = RunConfig.model_fields.get(key)
    types = (field.annotation, *get_args(field.annotation)) if field else ()
    return next((number_type for number_type in (int, float) if number_type in types), None)
