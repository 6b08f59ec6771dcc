"""What can come of a run. Each type of result gives its own ranked value, figures, tables and conclusion."""

from typing import Annotated

from pydantic import Field

from idsenv.results.curve import CurveResult
from idsenv.results.detection import DetectionResult
from idsenv.results.evasion import EvasionResult
from idsenv.results.response import ResponseResult
from idsenv.results.result import Result, Table

__all__ = ["AnyResult", "CurveResult", "DetectionResult", "EvasionResult", "ResponseResult", "Result", "Table"]

AnyResult = Annotated[DetectionResult | ResponseResult | CurveResult | EvasionResult, Field(discriminator="type")]
