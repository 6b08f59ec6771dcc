"""A trained model as users hold it, in NumPy: verdicts, metrics and the bundle."""

from idsenv.detector.alerts import Alert
from idsenv.detector.bundle import Model, load_model
from idsenv.detector.explanation import Explanation
from idsenv.detector.metrics import Score
from idsenv.detector.model import Detector
from idsenv.detector.predict import predict_file, predict_files
from idsenv.detector.recalibration import recalibrate
from idsenv.detector.report import Episode, Report

__all__ = [
    "Alert",
    "Detector",
    "Episode",
    "Explanation",
    "Model",
    "Report",
    "Score",
    "load_model",
    "predict_file",
    "predict_files",
    "recalibrate",
]
