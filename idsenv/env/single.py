"""The Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from idsenv.config import RunConfig
from idsenv.data import Split, demo_dataset, make_split
from idsenv.env.traffic import Episodes, Traffic, spaces_for


class IntrusionEnv(gymnasium.Env[np.ndarray, np.int64]):
    """Intrusion detection as a game: see one record of network traffic, and say what it is.

    ## Observation
    One training record, encoded: a float32 vector in [-10, 10]. The encoder is `env.traffic.encoder`.

    ## Action
    The index of a class in `env.traffic.classes`. Normal, where the data has it, is 0. The binary task has two.

    ## Reward
    The configuration's reward table or reward function, applied to the record that was shown when the action was
    chosen. `info["true_class"]` is that record's class.

    ## Transition
    The next record is drawn with the configuration's class balance, whatever the action was. Only an `adversarial`
    balance slowly shifts towards the attacks that earn the agent least.

    ## Episode end
    Never terminated, so gamma always applies. Truncated after `steps_per_episode` records, or after as many as the
    training set has if that is `pass`.

    ## Arguments
    `data` is a `Split` (default: the synthetic `demo`), or a `Traffic` to share between many environments.
    `config` gives the scaling, rewards, class balance and episode length. A split must have been made with the same
    `task`, `test_on` and `hide`.

    ## Example
    >>> env = IntrusionEnv()
    >>> record, _ = env.reset(seed=0)
    >>> record, reward, terminated, truncated, info = env.step(0)
    >>> reward == (1 if info["true_class"] == 0 else -1)
    True
    """

    def __init__(
        self, data: Split | Traffic | None = None, config: RunConfig | None = None, render_mode: None = None
    ) -> None:
        if render_mode is not None:
            raise ValueError(f"This environment draws nothing, so render_mode must be None, not {render_mode!r}.")
        data = data or make_split(demo_dataset(), config)
        if isinstance(data, Traffic):
            self.traffic = Traffic.of(data.split, config) if config else data
        else:
            self.traffic = Traffic.of(data, config)
        self.observation_space, self.action_space = spaces_for(self.traffic.encoder.width, len(self.traffic.classes))
        self._episodes: Episodes | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if self._episodes is None or self._episodes.rng is not self.np_random:
            steps = self.traffic.config.steps_per_episode
            if steps == "pass":
                steps = len(self.traffic.truth)
            self._episodes = Episodes(self.traffic, 1, steps, self.np_random)
        self._episodes.restart()
        return self.traffic.records[self._episodes.shown[0]], {}

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._episodes is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        if not 0 <= action < len(self.traffic.classes):
            raise ValueError(f"The action must be from 0 to {len(self.traffic.classes) - 1}, not {action}.")
        truth, rewards, truncated = self._episodes.step(np.asarray(action))
        info = {"true_class": int(truth[0])}
        return self.traffic.records[self._episodes.shown[0]], float(rewards[0]), False, truncated, info
