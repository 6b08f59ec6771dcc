"""Training speed against stock Stable-Baselines3, and a worker's memory."""

import sys
import time
from functools import partial
from itertools import pairwise
from statistics import median

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

from idsenv.agent import train
from idsenv.config import DEFENDER, PUBLISHED_RATIOS, preset
from idsenv.data import load_dataset, make_split
from idsenv.env import BatchedResponseEnv, Evidence, IntrusionEnv, Traffic
from idsenv.env.batched import BatchedIntrusionEnv
from idsenv.kinds import Defend
from idsenv.methods import register_reward
from idsenv.store import Store
from idsenv.store.plan import Plan
from idsenv.store.pool import core_count
from idsenv.worker.jobs import do_job
from tests.benchmarks.measure import process, row, seconds, side_by_side, tenfold
from tests.support import KDD_TEST, KDD_TRAIN, command, dashboard, eventually, same_weights, workers

torch.set_num_threads(1)
threadpool_limits(1)


def ours_per_update(store, dataset, config):
    """Through the store, with validation and live reporting after every episode."""
    claim = store.queue.claim(store.workspace().runs.submit(dataset, config).id)
    do_job(store, claim)
    return 1000 * claim.run.training.train_seconds / claim.run.training.updates


def stock_per_update(env, config, count=600, features=41):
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
        policy_kwargs={"net_arch": config.widths(features)},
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


def variants(_):
    store = Store()
    stored = store.workspace().datasets.add(load_dataset(KDD_TRAIN, KDD_TEST))
    changes = [{}, {"double": True}, {"dueling": True}, {"replay": "prioritised"}]
    row("hidden", "double / plain", "dueling / plain", "prioritised / plain")
    for hidden in ("100x100", "27"):
        configs = [preset("quick", hidden=hidden, episodes=20, **change) for change in changes]
        plain, *others = side_by_side(*(partial(ours_per_update, store, stored, config) for config in configs))
        row(hidden, *(time / plain for time in others))


def own_reward(_):
    """Whole default runs, with the table and with a registered function that gives the same rewards."""

    @register_reward
    def as_the_table(records, true_classes, verdicts):
        return rewards[_codes(true_classes), _codes(verdicts)]

    def _codes(names):
        return (names[:, None] == classes).argmax(axis=1)

    kdd = load_dataset(KDD_TRAIN, KDD_TEST)
    widened = kdd.train.assign(**{f"unused {number}": 0.0 for number in range(80 - kdd.train.shape[1])})
    row("data", "columns", "table, s", "function, s", "ratio", "same weights")
    for name, dataset in {"NSL-KDD": kdd, "NSL-KDD, with constant columns added": load_dataset(widened)}.items():
        split, models = make_split(dataset), {}
        classes, rewards = np.array(split.classes), Traffic.of(split).rewards

        def trained(reward, split=split, models=models):
            models[reward] = train(preset(reward=reward), split)

        actions = [partial(seconds, partial(trained, reward)) for reward in ("table", "as_the_table")]
        table, function = side_by_side(*actions)
        row(name, len(split.train.frame.columns), table, function, function / table, same_weights(*models.values()))


def defender(_):
    """Ours is a whole default run through the store: tuning the rules, live charts and scoring included."""
    store = Store()
    workspace = store.workspace()
    parent = workspace.runs.submit(workspace.datasets.get("demo"), preset("quick"))
    do_job(store, store.queue.claim())
    evidence = Evidence.of(workspace.runs.model(parent).detector, workspace.datasets.split(parent).validation)
    count = DEFENDER.episodes * DEFENDER.steps_per_episode

    def ours():
        claim = store.queue.claim(workspace.linked.start(Defend(), parent, {}).id)
        return seconds(partial(do_job, store, claim)), claim.run.training.train_seconds

    def stock():
        return count * stock_per_update(BatchedResponseEnv(evidence), DEFENDER, count, 6) / 1000

    (whole, training), theirs = side_by_side(ours, stock)
    row("whole run, s", "its training", "stock", "whole / stock", "training / stock")
    row(whole, training, theirs, whole / theirs, training / theirs)


def worker(_):
    store = Store()
    dataset = store.workspace().datasets.add(load_dataset(KDD_TRAIN, KDD_TEST))
    for name in ("recommended", "gulmez-2021", "recommended"):
        store.workspace().runs.submit(dataset, preset(name))
    _, peak = process(sys.executable, "-m", "idsenv.worker", store.database.home, 0)
    row("peak MB of one worker over three NSL-KDD runs", round(peak))


def stock_seconds_to(split, accuracy, seed, most_steps=300_000):
    """Stock DQN's defaults on the single environment. Scoring it is not counted."""
    env = IntrusionEnv(split, preset(class_balance="none"))
    inputs = env.traffic.encoder.transform(split.validation.frame, split.validation.rows)
    truth, spent, since = split.validation.codes(split.classes), [], time.perf_counter()

    def goes_on(variables, _):
        nonlocal since
        if variables["self"].num_timesteps % 500:
            return True
        spent.append(time.perf_counter() - since)
        is_short = (variables["self"].predict(inputs, deterministic=True)[0] == truth).mean() < accuracy
        since = time.perf_counter()
        return is_short

    agent = DQN("MlpPolicy", env, seed=seed)
    agent.set_logger(Logger(None, []))
    since = time.perf_counter()
    agent.learn(most_steps, goes_on)
    return sum(spent), agent.num_timesteps < most_steps


def sooner(_):
    split = make_split(load_dataset(KDD_TRAIN, KDD_TEST))
    ours, stock = [], []
    for seed in range(5):
        episodes = []
        train(preset(seed=seed), split, episodes.append)
        ours.append(next(episode.seconds for episode in episodes if episode.validation.accuracy >= 0.98))
        stock.append(stock_seconds_to(split, 0.98, seed))
    theirs = median(spent for spent, _ in stock)
    row("ours, s", "stock, s", "ratio", "stock seeds that got there")
    row(median(ours), theirs, theirs / median(ours), sum(arrived for _, arrived in stock))


def scale(folder):
    store = Store()
    small, large = (store.workspace().datasets.add(load_dataset(path)) for path in (KDD_TRAIN, tenfold(folder)))
    times = side_by_side(*(partial(ours_per_update, store, own, preset()) for own in (small, large)))
    row("ms per update at 126,000 rows", "at 1.26 million", "ratio")
    row(*times, times[1] / times[0])
    _, libraries = process(sys.executable, "-c", "from idsenv.worker import warm_up; warm_up()")
    run = store.workspace().runs.submit(large, preset())
    _, peak = process(sys.executable, "-m", "idsenv.worker", store.database.home, 0)
    encoded = 4 * sum(store.workspace().runs.get(run.id).data.records.values()) * large.summary.inputs / 1e6
    row("worker peak MB", "libraries", "encoded data", "(peak - libraries) / encoded")
    row(round(peak), round(libraries), round(encoded), (peak - libraries) / encoded)


def study(_):
    home, workspace = Store().database.home, Store().workspace()
    command(home, "import", KDD_TRAIN, "--test", KDD_TEST, "--name", "kdd")

    def once():
        start = time.perf_counter()
        runs = command(home, "sweep", "kdd", "--grid", f"hidden_ratio={','.join(PUBLISHED_RATIOS)}")["runs"]
        elapsed, ideal = time.perf_counter() - start, sum(run["train_seconds"] for run in runs) / core_count()
        return elapsed, ideal, elapsed / ideal

    def from_the_dashboard():
        with dashboard(home):
            time.sleep(3)  # as long as it takes to find the button
            start = time.perf_counter()
            study = workspace.studies.start(
                workspace.datasets.get("kdd"), Plan.of(preset(), {"hidden_ratio": PUBLISHED_RATIOS})
            )
            eventually(lambda: not workspace.studies.jobs_left(study))
            elapsed = time.perf_counter() - start
        eventually(lambda: not workers(home))
        ideal = sum(run.training.train_seconds for run in workspace.runs.of_study(study.id)) / core_count()
        return elapsed, ideal, elapsed / ideal

    row("15-run ratio study", "seconds", "training time / cores", "ratio")
    for door, figures in zip(("dashboard", "sweep, cold"), side_by_side(from_the_dashboard, once), strict=True):
        row(door, *figures)
