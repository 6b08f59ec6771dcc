"""Deep Q-learning: act, remember, and learn from a sample of what was remembered."""

from typing import Any, Literal, Self

import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv, RolloutReturn, TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.utils import should_collect_more_steps
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.dqn.policies import DQNPolicy

from idsenv.agent.modules import with_dueling_head
from idsenv.agent.passes import THREAD_POOLS, Passes, passes_for, structure_of
from idsenv.agent.replay import (
    FIRST_BETA,
    Batch,
    Priorities,
    RowReplay,
    batch_at,
    batch_of,
    can_be_indexed,
    with_final_observations,
)
from idsenv.detector.network import softmax
from idsenv.env.batched import BatchedIntrusionEnv


class IntrusionDQN(DQN):
    """Stable-Baselines3's DQN, for any Gymnasium environment with discrete actions, with the usual variants.

    It knows its environment only through `reset` and `step`. It differs from the stock class in three ways: each
    environment of a batch makes its own epsilon draw, the loss is squared error by default, and a dense ReLU network
    on the CPU runs in NumPy, which is several times faster.

    Args:
        policy, env, *args, **kwargs: as for `stable_baselines3.DQN`.
        double: the network picks the next action, and the target network values it.
        dueling: the last layer gives a state's value and each action's advantage.
        replay: "uniform" or "prioritised".
        loss: "squared" or "huber". The stock class uses Huber loss, which cancels unequal rewards.
        epsilon_decay: epsilon is multiplied by this after each episode, from `exploration_initial_eps` down to
            `exploration_final_eps`. Without it, epsilon falls in a straight line, as in the stock class.
        steps_per_decay: decay after this many steps of the batch, in the place of after each episode.
        confidence_reward: multiply each reward by the softmax of the Q-values at the action taken.
        output_relu: cut negative Q-values to zero in updates.

    Examples:
        >>> agent = IntrusionDQN("MlpPolicy", "CartPole-v1", double=True, policy_kwargs={"net_arch": [16]}, seed=0)
        >>> action, _ = agent.learn(200).predict(np.zeros(4), deterministic=True)
    """

    _last_obs: Any

    def __init__(
        self,
        policy: str | type[DQNPolicy],
        env: GymEnv | str,
        *args: Any,
        double: bool = False,
        dueling: bool = False,
        replay: Literal["uniform", "prioritised"] = "uniform",
        loss: Literal["squared", "huber"] = "squared",
        epsilon_decay: float | None = None,
        steps_per_decay: int | None = None,
        confidence_reward: bool = False,
        output_relu: bool = False,
        **kwargs: Any,
    ) -> None:
        if replay not in ("uniform", "prioritised") or loss not in ("squared", "huber"):
            raise ValueError(f"replay is uniform or prioritised, and loss is squared or huber, not {replay}, {loss}.")
        if {double, dueling, confidence_reward, output_relu} - {True, False}:
            raise ValueError("double, dueling, confidence_reward and output_relu are True or False.")
        self.double, self.dueling, self.replay, self.loss = double, dueling, replay, loss
        self.epsilon_decay, self.steps_per_decay = epsilon_decay, steps_per_decay
        self.confidence_reward, self.output_relu = confidence_reward, output_relu
        super().__init__(policy, env, *args, **kwargs)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.num_timesteps:,} steps>"

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        """As the stock method. NumPy gets one thread, since its idle threads would take the cores from torch's."""
        with THREAD_POOLS.limit(limits=1, user_api="blas"):
            return super().learn(*args, **kwargs)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        train_freq: TrainFreq,
        replay_buffer: ReplayBuffer,
        action_noise: Any = None,
        learning_starts: int = 0,
        log_interval: int | None = None,
    ) -> RolloutReturn:
        """Act and remember until it is time to learn. As the stock loop, with no Python loop over the environments."""
        if env.num_envs > 1 and train_freq.unit != TrainFrequencyUnit.STEP:
            raise ValueError("train_freq can count episodes only with a single environment.")
        callback.on_rollout_start()
        self._choose_passes()
        num_collected_steps = num_collected_episodes = 0
        while should_collect_more_steps(train_freq, num_collected_steps, num_collected_episodes):
            rows = self._rows_on_show()
            actions = self.act(self._last_obs, 1.0 if self.num_timesteps < learning_starts else self.exploration_rate)
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            num_collected_steps += 1
            callback.update_locals(locals())
            if not callback.on_step():
                self._last_obs = new_obs  # so that learning can go on later from where the environment is
                return RolloutReturn(num_collected_steps * env.num_envs, num_collected_episodes, False)
            self.remember(rows, actions, new_obs, rewards, dones, infos)
            ended = int(np.count_nonzero(dones))
            num_collected_episodes += ended
            self._episode_num += ended
            self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
            self._on_step()
            if ended:
                self._update_info_buffer([infos[index] for index in np.flatnonzero(dones)], np.ones(ended, bool))
                if log_interval and self._episode_num % log_interval < ended:
                    self.dump_logs()
        callback.on_rollout_end()
        return RolloutReturn(num_collected_steps * env.num_envs, num_collected_episodes, True)

    def act(self, observations: Any, epsilon: float) -> np.ndarray:
        """Epsilon-greedy actions, with a draw for each environment."""
        actions = self.rng.integers(self.action_space.n, size=self.n_envs)  # type: ignore[attr-defined]
        self.last_draws = self.rng.random(self.n_envs)
        is_greedy = self.last_draws >= epsilon
        if epsilon >= 0.5 and not isinstance(observations, dict):  # most explore, and so need not pass the network
            if is_greedy.any():
                actions[is_greedy] = self.passes.q_values(observations[is_greedy]).argmax(axis=1)
            return np.asarray(actions)
        return np.where(is_greedy, self.passes.q_values(observations).argmax(axis=1), actions)

    def remember(
        self, rows: np.ndarray | None, actions: np.ndarray, new_obs: Any, rewards: np.ndarray, dones: Any, infos: Any
    ) -> None:
        buffer = self.replay_buffer
        assert buffer is not None
        if self.confidence_reward:
            rewards = rewards * softmax(self.passes.q_values(self._last_obs))[np.arange(len(actions)), actions]
        if self.priorities:
            self.priorities.add(buffer.pos * self.n_envs, self.n_envs)
        if rows is not None:
            buffer.add(rows[:, None], self._rows_on_show()[:, None], actions, rewards, np.zeros(1), [])  # type: ignore[index]
        elif self._vec_normalize_env is None and not isinstance(new_obs, dict):
            buffer.add(self._last_obs, with_final_observations(new_obs, dones, infos), actions, rewards, dones, infos)
        else:
            self._store_transition(buffer, actions, new_obs, rewards, dones, infos)
        self._last_obs = new_obs

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._update_learning_rate(self.policy.optimizer)
        losses = [self._learn_from_replay(batch_size) for _ in range(gradient_steps)]
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", sum(losses) / len(losses))

    def targets(self, batch: Batch) -> np.ndarray:
        """The Bellman targets: the reward, plus gamma times the value of what comes next unless the episode ended."""
        next_q = self.passes.q_values(batch.next_observations, of_target=True)
        if self.double:
            next_actions = self.passes.q_values(batch.next_observations).argmax(axis=1)
            next_value = next_q[np.arange(len(next_q)), next_actions]
        else:
            next_value = np.ascontiguousarray(next_q.T).max(axis=0)  # NumPy is slow along short rows
        if self.output_relu:
            next_value = np.maximum(next_value, 0)
        discounts = np.float32(self.gamma) if batch.discounts is None else batch.discounts
        return np.asarray(batch.rewards + (1 - batch.terminated) * discounts * next_value)

    def update(self, batch: Batch, weights: np.ndarray | None = None) -> tuple[float, np.ndarray]:
        """One optimiser step on a batch. Gives the loss, and each Bellman error."""
        targets = self.targets(batch)
        all_q = self.passes.forward(batch.observations)
        taken = np.arange(len(all_q)), batch.actions
        q = all_q[taken]
        errors = (np.maximum(q, 0) if self.output_relu else q) - targets

        if self.loss == "huber":
            derivatives = np.clip(errors, -1, 1)
            losses = derivatives * (errors - derivatives / 2)
        else:
            derivatives, losses = 2 * errors, errors * errors
        if self.output_relu:
            derivatives *= q > 0
        if weights is not None:
            derivatives, losses = derivatives * weights, losses * weights

        gradient = np.zeros_like(all_q)
        gradient[taken] = derivatives * np.float32(1 / len(q))
        self.passes.backward(gradient, self.max_grad_norm)
        self.passes.step()
        return float(losses.sum()) / len(q), errors

    def _learn_from_replay(self, size: int) -> float:
        buffer, normalizer = self.replay_buffer, self._vec_normalize_env
        assert buffer is not None
        if self.priorities:
            beta = 1 - (1 - FIRST_BETA) * max(self._current_progress_remaining, 0)
            positions, weights = self.priorities.sample(size, beta, self.rng)
            loss, errors = self.update(batch_at(buffer, positions, normalizer), weights)
            self.priorities.update(positions, errors)
            return loss
        if can_be_indexed(buffer):
            positions = self.rng.integers(buffer.size() * buffer.n_envs, size=size)
            return self.update(batch_at(buffer, positions, normalizer))[0]
        return self.update(batch_of(buffer.sample(size, env=normalizer)))[0]

    def _on_step(self) -> None:
        super()._on_step()
        if self.epsilon_decay is not None:
            periods = self.num_timesteps // self.steps_per_decay if self.steps_per_decay else self._episode_num
            decayed = self.exploration_initial_eps * self.epsilon_decay ** (periods // self.n_envs)
            self.exploration_rate = max(self.exploration_final_eps, decayed)
            self.logger.record("rollout/exploration_rate", self.exploration_rate)

    def _setup_model(self) -> None:
        is_ordinary_buffer = self.replay_buffer_class in (None, ReplayBuffer) and not self.replay_buffer_kwargs
        is_one_step = self.n_steps == 1 and not self.optimize_memory_usage
        if type(self.env) is BatchedIntrusionEnv and is_ordinary_buffer and is_one_step:
            records = self.env.traffic.records
            self.replay_buffer = RowReplay(records, self.buffer_size, self.action_space, self.n_envs, self.device)
        if self.dueling:
            self.policy_class = with_dueling_head(self.policy_class)
        super()._setup_model()
        assert self.replay_buffer is not None
        if self.replay == "prioritised" and not can_be_indexed(self.replay_buffer):
            raise ValueError(
                "Prioritised replay needs the ordinary replay buffer: no n_steps, optimize_memory_usage, "
                "dictionary observations or replay_buffer_class."
            )
        if not self.num_timesteps:
            self.exploration_rate = self.exploration_initial_eps
        self.priorities: Priorities | None = None
        self._prioritised_buffer: ReplayBuffer | None = None
        self._structure: list[Any] = []
        self._choose_passes()

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        if seed is not None or not hasattr(self, "rng"):
            # A stream apart from the environment's. Without a seed, it follows NumPy's own, as the stock class does.
            self.rng = np.random.default_rng([np.random.randint(2**31) if seed is None else seed, 1])
            self._structure = []

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        """The environment or the buffer may have been replaced since the last call."""
        buffer, env = self.replay_buffer, self.env
        assert buffer is not None
        if isinstance(buffer, RowReplay) and not (
            type(env) is BatchedIntrusionEnv and env.traffic.records is buffer.records
        ):
            self.replay_buffer = buffer.as_stock(self.observation_space)
        if self.replay == "prioritised" and (self.priorities is None or buffer is not self._prioritised_buffer):
            self.priorities = Priorities(buffer.buffer_size * buffer.n_envs)
            self.priorities.add(0, buffer.size() * buffer.n_envs)
        self._prioritised_buffer = self.replay_buffer
        return super()._setup_learn(*args, **kwargs)

    def _choose_passes(self) -> None:
        if structure_of(self.policy) != self._structure:
            self.passes: Passes = passes_for(self.policy, self.rng)
            self._structure = structure_of(self.policy)

    def _rows_on_show(self) -> np.ndarray | None:
        if isinstance(self.replay_buffer, RowReplay) and isinstance(self.env, BatchedIntrusionEnv):
            return self.env.episodes.shown
        return None

    def _excluded_save_params(self) -> list[str]:
        """The last observations are training records, which a saved agent must not give away."""
        remade = ["passes", "priorities", "_structure", "_prioritised_buffer", "last_draws", "rng"]
        return [*super()._excluded_save_params(), "_last_obs", "_last_original_obs", *remade]
