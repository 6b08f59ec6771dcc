"""A model whose network is not dense ReLU. It is scored as any other, but a bundle cannot hold it."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from idsenv.detector.bundle import Model, library_versions, save_model_file
from idsenv.detector.bundle_readme import own_network_readme


@dataclass(frozen=True, repr=False, kw_only=True)
class OwnNetworkModel(Model):
    """Its detector works for as long as this process lives. Its file is for Stable-Baselines3 alone."""

    model_zip: bytes
    loaded_by: str  # such as stable_baselines3.PPO

    def save(self, path: Path | str) -> None:
        """Write the model's own zip, its encoder and a README, as one zip."""
        save_model_file(self.to_bytes(), path, "network")

    def to_bytes(self, portable: bool = True) -> bytes:
        detector, file = self.detector, io.BytesIO()
        inputs = {"encoder": detector.encoder.model_dump(), "classes": detector.classes, "versions": library_versions()}
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("model.zip", self.model_zip)
            archive.writestr("encoder.json", json.dumps(inputs, indent=1))
            archive.writestr("README.md", own_network_readme(detector, self.report, self.loaded_by))
        return file.getvalue()
