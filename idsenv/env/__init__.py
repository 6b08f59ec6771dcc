"""The Gymnasium environment. Importing this registers it as `idsenv/Intrusion-v0`."""

import gymnasium

from idsenv.env.single import IntrusionEnv
from idsenv.env.traffic import Traffic

gymnasium.register("idsenv/Intrusion-v0", entry_point="idsenv.env:IntrusionEnv")

__all__ = ["IntrusionEnv", "Traffic"]
