"""The evasion search against two others, and what hardening wins back.

PGD comes from the Adversarial Robustness Toolbox: `pip install adversarial-robustness-toolbox`. Nothing else needs it.
For a part of the work, give lists with commas between: `DATASETS=UNSW-NB15 SEEDS=0,1 PART=validation`.
"""

import os
import time
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from idsenv.agent import train
from idsenv.config import preset
from idsenv.data import load_dataset, make_split
from idsenv.data.attacker import Attacker, other_controls
from idsenv.detector.alarm_strength import tried
from idsenv.detector.evasion import Judge, SampledAttacks, search
from idsenv.detector.evasion_report import USUAL_BUDGET
from idsenv.rates import Rate
from tests.benchmarks.measure import row, spread
from tests.benchmarks.quality import OTHERS, SEEDS
from tests.support import KDD_TEST, KDD_TRAIN

FILES = {"NSL-KDD": (KDD_TRAIN, KDD_TEST), **{name: [OTHERS[name]] for name in ("UNSW-NB15", "CIC-IDS2017")}}
PGD_STEPS, PGD_STEP, PGD_RANDOM_STARTS = 40, 0.05, 2
NUDGE = 1e-3


class Margin(torch.nn.Module):
    """From places between 0 and 1, which stand for additions, to the scores of "normal" and "alarm".

    The derived columns and the scaling are NumPy code, so their slopes come from small differences. Rounding is left
    out of those, or most would be 0. A success at any step counts, though PGD itself gives only its last.
    """

    def __init__(self, detector, attacks, rows, is_log_scale):
        super().__init__()
        self.detector, self.attacks, self.rows, self.is_log_scale = detector, attacks, rows, is_log_scale
        self.evaded = np.zeros(len(rows), dtype=bool)

    def additions(self, places):
        attacker = self.attacks.attacker
        limits = USUAL_BUDGET * attacker.units
        if not self.is_log_scale:
            return places * limits
        values = self.attacks.frame[attacker.columns].fillna(0).to_numpy()[self.rows, None]
        starts = np.abs(values) + np.minimum(attacker.units / 100, 1)
        return np.where(places == 1, limits, starts * np.expm1(places * np.log1p(limits / starts)))

    def encoded(self, attacker, places):
        raised = tried(attacker, self.attacks.frame, self.rows, self.additions(places))
        return torch.from_numpy(self.detector.encoder.plain(raised)).view(*places.shape[:2], -1)

    def forward(self, places):
        detector, attacker = self.detector, self.attacks.attacker
        here = places.detach().double().numpy().clip(0, 1)[:, None]
        nudges = NUDGE * np.eye(here.shape[2] + 1, here.shape[2], k=-1)
        smooth = self.encoded(replace(attacker, whole=frozenset()), here + nudges)
        slopes = (smooth[:, 1:] - smooth[:, :1]) / NUDGE
        plain = self.encoded(attacker, here)[:, 0] + torch.einsum("rc,rci->ri", places - places.detach(), slopes)
        values = torch.hstack([plain, hats_of(plain, detector.encoder.hats())])
        for depth, (weights, biases) in enumerate(detector.layers):
            values = (values.relu() if depth else values) @ torch.tensor(weights).T + torch.tensor(biases)
        is_attack = np.arange(values.shape[1]) != detector.normal
        margins = values[:, is_attack].amax(dim=1) - values[:, detector.normal] - detector.alarm_threshold
        new = (margins <= 0).numpy() & ~self.evaded
        self.evaded[new] = ~self.attacks.alarms(self.rows[new], self.additions(here)[new])[:, 0]
        return torch.stack([torch.zeros_like(margins), margins], dim=1)


def hats_of(plain, hats):
    ramps = (plain[:, hats.sources.repeat(hats.counts)] - torch.tensor(hats.edges)) * torch.tensor(hats.slopes)
    ramps = ramps.clamp(0, 1)
    is_first = torch.tensor(np.roll(hats.slopes == 0, 1))
    return torch.where(is_first, 1, ramps.roll(1, dims=1)) - ramps


def recall_under_pgd(detector, attacker, records, seed):
    """On the search's own sample. It runs on a log scale and a plain one, from the record and from random starts."""
    from art.attacks.evasion import ProjectedGradientDescent
    from art.estimators.classification import PyTorchClassifier

    attacks, rng = SampledAttacks(Judge.of(detector), attacker, records), np.random.default_rng(seed)
    is_caught, columns = attacks.judge.alarms(attacks.frame), len(attacker.columns)
    for is_log_scale in (True, False):
        for is_random in [False, *[True] * PGD_RANDOM_STARTS]:
            if not len(rows := np.flatnonzero(is_caught)):
                break
            margin = Margin(detector, attacks, rows, is_log_scale)
            classifier = PyTorchClassifier(
                margin, torch.nn.CrossEntropyLoss(), (columns,), 2, clip_values=(0, 1), device_type="cpu"
            )
            pgd = ProjectedGradientDescent(
                classifier, eps=1.0, eps_step=PGD_STEP, max_iter=PGD_STEPS, batch_size=len(rows), verbose=False
            )
            pgd.generate(rng.random((len(rows), columns), dtype=np.float32) * is_random, np.ones(len(rows), dtype=int))
            is_caught[rows[margin.evaded]] = False
    by_class = pd.Series(is_caught).groupby(attacks.classes).mean()
    share = sum(by_class[name] * size for name, size in attacks.class_sizes.items()) / attacks.class_sizes.sum()
    return Rate.of_share(share, len(is_caught)).value  # rounded as the search's figures are


def timed(action, *arguments):
    started = time.process_time()
    return action(*arguments), time.process_time() - started


def figures_of(config, split, part):
    model, training_seconds = timed(train, config, split)
    detector, records, score = model.detector, getattr(split, part), getattr(model.report, part)
    attacker, fitting_seconds = timed(Attacker.fit, split)
    found, seconds = timed(search, detector, attacker, records, config.seed)
    other = Attacker.fit(split, "; ".join(other_controls(split, attacker.columns)))
    return {
        "recall, no attacker": found.recall(0).value,
        "random tries": found.recall(at_random=True).value,
        "PGD": recall_under_pgd(detector, attacker, records, config.seed),
        "our search": found.recall().value,
        "through other columns": search(detector, other, records, config.seed).recall().value,
        "macro-F1": score.macro_f1,
        "false alarms": score.alarm.false_alarm_rate,
        "processor seconds of training": training_seconds,
        "of the test": fitting_seconds + seconds,
    }


@threadpool_limits.wrap(1)
def evasion(_):
    """Recall at budget 10. Each seed has its own split, and each hardened twin is attacked afresh."""
    if not find_spec("art"):
        print("This section needs: pip install adversarial-robustness-toolbox")
        return
    names = os.environ["DATASETS"].split(",") if "DATASETS" in os.environ else FILES
    seeds = [*map(int, os.environ["SEEDS"].split(","))] if "SEEDS" in os.environ else SEEDS
    part, has_header = os.environ.get("PART", "test"), False
    for name in names:
        dataset, runs = load_dataset(*FILES[name]), {"plain": [], "hardened": []}
        for seed in seeds:
            config = preset(seed=seed, split_seed=seed)
            for title, own in (("plain", config), ("hardened", config.changed({"harden": USUAL_BUDGET}))):
                runs[title].append(figures := figures_of(own, make_split(dataset, own), part))
                if not has_header:
                    row("data", "seed", "model", *figures, "share won back")
                    has_header = True
                row(name, seed, title, *(f"{value:.3f}" for value in figures.values()), won_back(runs, title, -1))
        if len(seeds) > 1:
            for title, figures in runs.items():
                row(name, "all", title, *map(spread, pd.DataFrame(figures).to_numpy().T), won_back(runs, title, 0))


def won_back(runs, title, first):
    """Of the recall that the search took from the plain model, in the mean of the runs from the `first` on."""
    if title == "plain":
        return ""
    plain, hardened = (pd.DataFrame(figures[first:]).mean() for figures in runs.values())
    taken = plain["recall, no attacker"] - plain["our search"]
    return f"{(hardened['our search'] - plain['our search']) / taken:.2f}" if taken else "none was taken"
