"""The environment's batched twin."""

from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from idsenv.env.traffic import Episodes, Traffic, spaces_for


class BatchedIntrusionEnv(VecEnv):
    """`IntrusionEnv` for `batch_size` records at once, as a Stable-Baselines3 `VecEnv`."""

    render_mode = None

    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        super().__init__(traffic.config.batch_size, *spaces_for(traffic.encoder.width, len(traffic.classes)))
        self.episodes = self._new_episodes(None)

    def reset(self) -> np.ndarray:
        if self._seeds[0] is not None:
            self.episodes = self._new_episodes(self._seeds[0])
            self._reset_seeds()
        self.episodes.restart()
        return self.traffic.records[self.episodes.shown]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, truncated = self.episodes.judge(self._actions)
        records = self.traffic.records[self.episodes.shown]
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if truncated:
            infos = [{"terminal_observation": record, "TimeLimit.truncated": True} for record in records]
        return records, rewards, np.full(self.num_envs, truncated), infos

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("A batch has no single environments to call.")

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _new_episodes(self, seed: int | None) -> Episodes:
        steps = self.traffic.config.steps(len(self.traffic.truth))
        return Episodes(self.traffic, self.num_envs, steps, np.random.default_rng(seed))
