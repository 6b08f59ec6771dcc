"""Building a run's algorithm, with the checks that one of the user's needs."""

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from idsenv.config import RunConfig
from idsenv.errors import UserError
from idsenv.methods import METHODS


def build_agent(env: VecEnv, config: RunConfig, layer_sizes: list[int]) -> BaseAlgorithm:
    """It learns with the run's seed, whichever seed its function gave it."""
    set_random_seed(config.seed)  # for the first weights
    agent = METHODS[config.algorithm].load_builder()(env, config, list(layer_sizes))
    must = f"The algorithm {config.algorithm} must"
    if not isinstance(agent, BaseAlgorithm):
        raise UserError(f"{must} return a Stable-Baselines3 model, but it returned {type(agent).__name__}.")
    if agent.env is None or agent.env.unwrapped is not env:
        raise UserError(f"{must} give its model the environment that it gets as `env`.")
    if agent.num_timesteps:
        raise UserError(f"{must} return a model that has not learned yet. idsenv calls `learn` itself.")
    is_wrapped = agent.env is not env
    if is_wrapped and not _shows_the_same(agent.env, env):
        raise UserError(
            f"{must} not wrap the environment in a way that changes the observations, since the model is scored "
            "without that wrapper. Change them in a feature extractor."
        )
    if is_wrapped or agent.seed != config.seed:
        agent.seed = config.seed
        agent.set_random_seed(config.seed)
    return agent


def _shows_the_same(wrapper: VecEnv, env: VecEnv) -> bool:
    env.seed(0)
    plain = np.array(env.reset())
    env.seed(0)
    return np.array_equal(plain, np.asarray(wrapper.reset()))
