"""The DQN, the other algorithms and `train()`. They need torch, and know nothing of the store."""

from idsenv.agent.algorithms import make_dqn
from idsenv.agent.defending import Defender, defend
from idsenv.agent.dqn import IntrusionDQN
from idsenv.agent.reviewing import Review
from idsenv.agent.training import train

__all__ = ["Defender", "IntrusionDQN", "Review", "defend", "make_dqn", "train"]
