"""The Gymnasium environments. Importing this registers `idsenv/Intrusion-v0` and `idsenv/Response-v0`."""

import gymnasium

from idsenv.env.hosts import Evidence
from idsenv.env.response import BatchedResponseEnv, ResponseEnv
from idsenv.env.single import IntrusionEnv
from idsenv.env.traffic import Traffic

gymnasium.register("idsenv/Intrusion-v0", entry_point="idsenv.env:IntrusionEnv")
gymnasium.register("idsenv/Response-v0", entry_point="idsenv.agent.defending:response_env")

__all__ = ["BatchedResponseEnv", "Evidence", "IntrusionEnv", "ResponseEnv", "Traffic"]
