"""The DQN and `train()`. This is the only part that needs torch, and it knows nothing of the store."""

from idsenv.agent.dqn import IntrusionDQN
from idsenv.agent.training import train

__all__ = ["IntrusionDQN", "train"]
