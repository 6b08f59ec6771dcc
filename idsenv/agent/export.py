"""A detector's weights as a stock Stable-Baselines3 DQN, for programs that do not have idsenv."""

import io
from dataclasses import replace

import gymnasium
import numpy as np
from stable_baselines3 import DQN

from idsenv.agent.dqn import layers_of
from idsenv.config import RunConfig
from idsenv.detector import Detector, Model
from idsenv.env.traffic import spaces_for


def stock_dqn_zip(detector: Detector, config: RunConfig) -> bytes:
    """A fresh DQN that never saw a record, so the file holds no training rows and names none of our classes."""
    shape = gymnasium.Env[np.ndarray, np.int64]()
    shape.observation_space, shape.action_space = spaces_for(detector.encoder.width, len(detector.classes))
    stock = DQN(
        "MlpPolicy",
        shape,
        learning_rate=config.learning_rate,
        buffer_size=10_000,
        gamma=config.gamma,
        policy_kwargs={"net_arch": detector.layer_sizes},
        device="cpu",
    )
    for network in (stock.q_net, stock.q_net_target):
        for untrained, trained in zip(layers_of(list(network.parameters())), detector.layers, strict=True):
            untrained[0][:], untrained[1][:] = trained
    file = io.BytesIO()
    stock.save(file)
    return file.getvalue()


def with_stock_dqn(model: Model) -> Model:
    """A bundle's own `dqn.zip` is never read, since it could hold code. This makes a new one from its weights."""
    return replace(model, dqn_zip=stock_dqn_zip(model.detector, model.report.config))
