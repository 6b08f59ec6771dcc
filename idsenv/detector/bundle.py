"""The downloadable model. Only `detector.json` and `weights.npz` are ever read back, and neither can hold code."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from idsenv import __version__
from idsenv.config import MAX_LAYERS, MAX_WIDTH, REWARD_KEYS
from idsenv.data.encoder import Encoder
from idsenv.data.labels import MAX_CLASSES, Labels
from idsenv.data.reading.meter import Meter
from idsenv.data.reading.sources import Budget, File, Source, blamed_on
from idsenv.detector.bundle_formats import FORMAT, check_format, upgrade
from idsenv.detector.bundle_readme import readme
from idsenv.detector.guard import MOST_PROTOTYPES, Guard
from idsenv.detector.model import NOT_DENSE, Detector
from idsenv.detector.network import Layer
from idsenv.detector.report import Episode, Report
from idsenv.detector.typical import Typical, typical_without_records
from idsenv.errors import UserError
from idsenv.files import output_file

MAX_MEMBER_BYTES = 100_000_000
_MOST_JSON_OBJECTS, _MOST_JSON_VALUES = 50_000, 1_200_000  # over twice what the largest model needs
_GUARD_ARRAYS = ("centre", "whitening", "prototypes", "calibration")
# What each file of a model is called, and the members that it is known by.
_MODEL_FILES = {
    "bundle": ("a model bundle", {"detector.json", "weights.npz"}),
    "policy": ("a blocking policy", {"policy.pth", "README.md"}),
    "network": ("a Stable-Baselines3 model with its encoder", {"model.zip", "encoder.json"}),
}
_LIBRARIES = ("stable-baselines3", "gymnasium", "torch", "numpy", "pandas")


class _StoredRule(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    alarm_threshold: float
    novelty_budget: float = Field(ge=0, le=0.5)
    guard_encoder: Encoder | None
    is_recalibrated: bool
    matched_threshold: float | None = None


class _Manifest(BaseModel):
    format: int
    encoder: Encoder
    classes: list[str] = Field(min_length=2, max_length=MAX_CLASSES)
    labels: Labels
    typical: Typical | None = None
    rule: _StoredRule
    usual_outside: float
    meter: Meter | None = None
    common_columns: bool = False
    answered: list[Annotated[int, Field(ge=0, lt=2**64)]] = []
    report: Report
    versions: dict[str, str]


@dataclass(frozen=True)
class Model:
    """A detector, how it was trained and scored, and the same weights as a stock DQN."""

    detector: Detector
    report: Report
    dqn_zip: bytes | None = None
    episodes: tuple[Episode, ...] = ()  # its curves, if it was trained in this process

    def __repr__(self) -> str:
        return f"<Model: {self.report.config.learner}, {self.detector!r}, {self.report!r}>"

    def save(self, path: Path | str) -> None:
        """Write the bundle. An existing file is replaced only if it is a bundle too."""
        save_model_file(self.to_bytes(), path, "bundle")

    def to_bytes(self, portable: bool = True) -> bytes:
        """The bundle. The store keeps it without the portable parts, which it can make again at any time."""
        self.report.on("test")  # a bundle holds its test scores, so it is refused while they are held back
        detector, guard = self.detector, self.detector.guard
        manifest = _Manifest(
            format=FORMAT,
            encoder=detector.encoder,
            classes=detector.classes,
            labels=detector.labels,
            typical=detector.typical,
            rule=_StoredRule(
                alarm_threshold=detector.alarm_threshold,
                novelty_budget=detector.novelty_budget,
                guard_encoder=guard.encoder if guard else None,
                is_recalibrated=detector.is_recalibrated,
                matched_threshold=detector.matched_threshold,
            ),
            usual_outside=detector.usual_outside,
            meter=detector.meter,
            common_columns=detector.common_columns,
            answered=list(detector.answered),
            report=self.report,
            versions=library_versions(),
        )
        arrays = {f"guard_{name}": getattr(guard, name) for name in _GUARD_ARRAYS if guard}
        for depth, (weights, biases) in enumerate(detector.layers):
            arrays |= {f"weights_{depth}": weights, f"biases_{depth}": biases}
        unused = {"report": {"config": set(REWARD_KEYS if self.report.reward_function else ())}}
        npz, bundle = io.BytesIO(), io.BytesIO()
        np.savez(npz, allow_pickle=False, **arrays)
        with zipfile.ZipFile(bundle, "w") as archive:
            archive.writestr("detector.json", manifest.model_dump_json(indent=1, exclude=unused), zipfile.ZIP_DEFLATED)
            archive.writestr("weights.npz", npz.getvalue())
            if self.dqn_zip:
                archive.writestr("dqn.zip", self.dqn_zip)
            if portable:
                from idsenv.detector.portable import onnx_bytes  # slow to import, and workers never need it

                archive.writestr("detector.onnx", onnx_bytes(detector), zipfile.ZIP_DEFLATED)
                archive.writestr("README.md", readme(detector, self.report, bool(self.dqn_zip)))
        return bundle.getvalue()


def load_model(file: File) -> Model:
    """Read a bundle. Only its JSON and its arrays are read, so it cannot run code.

    Args:
        file: the path of a bundle, from `Model.save`, `idsenv export` or the Results page.

    Returns:
        The model. Its `detector` gives verdicts, and its `report` has the scores.
    """
    return _load(file, is_our_own=False)


def load_stored_model(path: Path) -> Model:
    """A bundle in the store is our own file. So its `dqn.zip` is passed on, if it has one that fits."""
    return _load(path, is_our_own=True)


def _load(file: File, is_our_own: bool) -> Model:
    source = Source.of(file)
    with blamed_on(source), source.open() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                Budget(source.limit).count(source, "", sum(entry.file_size for entry in archive.infolist()))
                if "policy.pth" in archive.namelist():
                    raise UserError("It is a Stable-Baselines3 policy, not a model bundle.")
                if "encoder.json" in archive.namelist():
                    raise UserError(f"It is not a model bundle: {NOT_DENSE}. Its README says how to use it.")
                values = _read_json(_member(archive, "detector.json"))
                check_format(values)
                arrays = _read_arrays(_member(archive, "weights.npz"))
                has_new_inputs = upgrade(values, arrays)
                has_dqn = is_our_own and not has_new_inputs and "dqn.zip" in archive.namelist()
                dqn_zip = archive.read("dqn.zip") if has_dqn else None
            manifest = _checked_manifest(values)
            layers, guard = _layers(arrays, manifest), _guard(arrays, manifest)
            detector = Detector(
                manifest.encoder,
                layers,
                manifest.classes,
                manifest.labels,
                _typical(manifest, guard),
                guard,
                manifest.rule.alarm_threshold,
                manifest.rule.novelty_budget,
                manifest.usual_outside,
                manifest.rule.is_recalibrated,
                manifest.rule.matched_threshold,
                manifest.meter,
                tuple(manifest.answered),
                manifest.common_columns,
            )
            return Model(detector, manifest.report, dqn_zip)
        except UserError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
            cause = str(error).splitlines()[0].strip('"')[:200] if str(error) else type(error).__name__
            raise UserError(f"It is damaged, or is not a model bundle made by idsenv ({cause}).") from None


def save_model_file(content: bytes, path: Path | str, file_type: str) -> None:
    title, members = _MODEL_FILES[file_type]
    with output_file(path, title, partial(_is_zip_of, members)) as file:
        file.write(content)


def _is_zip_of(names: set[str], path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return names <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False


@cache
def library_versions() -> dict[str, str]:
    return {"idsenv": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Safari unpacks downloads, and zipping the folder again puts the files one level down.
    name = next((member for member in archive.namelist() if member.endswith(f"/{name}")), name)
    if archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
        raise ValueError(f"{name} is too large")
    return archive.read(name)


def _read_json(content: bytes) -> Any:
    if content.count(b"{") + content.count(b"[") > _MOST_JSON_OBJECTS or content.count(b",") > _MOST_JSON_VALUES:
        raise ValueError("detector.json is too large")
    return json.loads(content)


def _checked_manifest(values: Any) -> _Manifest:
    try:
        return _Manifest.model_validate(values)
    except ValidationError:
        raise ValueError("detector.json has wrong or missing fields") from None


def _read_arrays(content: bytes) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MEMBER_BYTES:
            raise ValueError("weights.npz is too large")
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as npz:
            arrays = {name: np.asarray(npz[name]) for name in npz.files}
    except MemoryError:
        raise ValueError("weights.npz claims an impossible size") from None
    if not all(array.dtype.kind == "f" and np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("its weights are not all finite numbers")
    return arrays


def _layers(arrays: dict[str, np.ndarray], manifest: _Manifest) -> list[Layer]:
    depths = range(sum(name.startswith("weights_") for name in arrays))
    layers = [(arrays[f"weights_{depth}"], arrays[f"biases_{depth}"]) for depth in depths]
    width = manifest.encoder.width
    if len(layers) > MAX_LAYERS + 1 or any(biases.size > MAX_WIDTH for _, biases in layers):
        raise UserError(f"Its network is too large. The limit is {MAX_LAYERS} hidden layers of {MAX_WIDTH:,} neurons.")
    for weights, biases in layers:
        if biases.ndim != 1 or weights.shape != (len(biases), width):
            raise ValueError("its weights do not fit its encoder")
        width = len(biases)
    has_an_output_for_each_class = width == len(manifest.classes) == len(set(manifest.classes))
    if not layers or not manifest.encoder.width or not has_an_output_for_each_class:
        raise ValueError("its weights do not fit its classes")
    return layers


def _typical(manifest: _Manifest, guard: Guard | None) -> Typical:
    typical = manifest.typical or typical_without_records(manifest.encoder, guard)
    for name, kind in manifest.encoder.features.items():
        value = typical.values[name]
        if value is not None and isinstance(value, str) == (kind == "number"):
            raise ValueError("its typical record does not fit its encoder")
    return typical


def _guard(arrays: dict[str, np.ndarray], manifest: _Manifest) -> Guard | None:
    if (encoder := manifest.rule.guard_encoder) is None:
        return None
    guard = Guard(encoder, **{name: arrays[f"guard_{name}"] for name in _GUARD_ARRAYS})
    width = encoder.width
    fits = (
        guard.centre.shape == (width,)
        and guard.whitening.shape == (width, width)
        and guard.prototypes.shape[1:] == (width,)
        and 0 < guard.prototypes.size <= MOST_PROTOTYPES * width
        and guard.calibration.ndim == 1
        and encoder.features == manifest.encoder.features
    )
    if not fits:
        raise ValueError("its guard does not fit its encoder")
    return guard
