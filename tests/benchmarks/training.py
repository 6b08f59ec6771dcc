"""Training speed against stock Stable-Baselines3, and a worker's memory."""

import sys
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

from idsenv.config import preset
from idsenv.data import load_dataset, make_split
from idsenv.env import IntrusionEnv, Traffic
from idsenv.env.batched import BatchedIntrusionEnv
from idsenv.store import Store
from idsenv.worker.jobs import do_job
from tests.benchmarks.measure import process, row, seconds, side_by_side
from tests.support import KDD_TEST, KDD_TRAIN

torch.set_num_threads(1)
threadpool_limits(1)


def ours_per_update(store, dataset, config):
    """Through the store, with validation and live reporting after every episode."""
    claim = store.queue.claim(store.workspace().runs.submit(dataset, config).id)
    do_job(store, claim)
    return 1000 * claim.run.train_seconds / claim.run.updates


def stock_per_update(env, config, count=600):
    agent = DQN(
        "MlpPolicy",
        env,
        learning_rate=config.learning_rate,
        buffer_size=config.replay_size,
        learning_starts=0,
        batch_size=config.batch_size,
        gamma=config.gamma,
        train_freq=1,
        target_update_interval=config.target_update * config.batch_size,
        exploration_initial_eps=config.epsilon_start,
        exploration_final_eps=config.epsilon_min,
        policy_kwargs={"net_arch": config.widths(41)},
        seed=0,
    )
    agent.set_logger(Logger(None, []))
    agent.learn(config.batch_size)  # the first reset is not training
    return 1000 * seconds(lambda: agent.learn(count * config.batch_size, reset_num_timesteps=False)) / count


def products_per_update(sizes, batch, count=500):
    """Only the matrix products: three forward passes (act, target, learn) and one backward."""
    values = [np.ones((batch, size), np.float32) for size in sizes]
    weights = [np.ones((outputs, inputs), np.float32) for inputs, outputs in pairwise(sizes)]
    pairs = [(values[depth], matrix.T) for depth, matrix in enumerate(weights)] * 3
    pairs += [(after.T, before) for before, after in pairwise(values)]
    pairs += list(zip(values[2:], weights[1:], strict=True))
    return 1000 * seconds(lambda: [(left @ right).size for _ in range(count) for left, right in pairs]) / count


def updates(_):
    store, dataset = Store(), load_dataset(KDD_TRAIN, KDD_TEST)
    stored = store.workspace().datasets.add(dataset)
    row(
        "hidden",
        "ours, ms",
        "stock on 500 single",
        "ratio",
        "stock on batched",
        "ratio",
        "products alone",
        "ours / that",
    )
    for hidden in ("100x100", "27"):
        config = preset("alavizadeh-2022", hidden=hidden, episodes=20, epsilon_decay=0.3, epsilon_min=0.05)
        traffic = Traffic.of(make_split(dataset), config)
        ours, single, batched, products = side_by_side(
            partial(ours_per_update, store, stored, config),
            partial(stock_per_update, DummyVecEnv([partial(IntrusionEnv, traffic)] * 500), config),
            partial(stock_per_update, BatchedIntrusionEnv(traffic), config),
            partial(products_per_update, [122, *config.widths(41), 5], 500),
            repeats=5,
        )
        row(hidden, ours, single, single / ours, batched, batched / ours, products, ours / products)


def worker(_):
    store = Store()
    dataset = store.workspace().datasets.add(load_dataset(KDD_TRAIN, KDD_TEST))
    for name in ("recommended", "gulmez-2021", "recommended"):
        store.workspace().runs.submit(dataset, preset(name))
    _, peak = process(sys.executable, "-m", "idsenv.worker", store.database.home, 0)
    row("peak MB of one worker over three NSL-KDD runs", round(peak))
