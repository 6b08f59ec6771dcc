"""Teaching a model about new traffic with a few answers, and the experiment that shows what they are worth."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from idsenv.agent.training import train
from idsenv.config import review_config
from idsenv.data import Dataset, Split
from idsenv.data.answers import UnknownAnswerError, answer_counts, as_classes, counts_text, features_of, with_answers
from idsenv.data.records import Records
from idsenv.detector import Model
from idsenv.errors import UserError
from idsenv.results.curve import ReviewPoint
from idsenv.review.changes import true_classes
from idsenv.review.questions import ROUND, as_table, open_rows, pick_questions


class Review:
    """Rounds of asking about new traffic and learning from the answers. `model` is always the latest.

    Args:
        model: from `train`.
        split: the one that it was trained on.
        traffic: the new records, from `load_dataset`. They need no labels.

    Examples:
        >>> from idsenv import demo_dataset, load_dataset, make_split, preset
        >>> demo = demo_dataset()
        >>> split = make_split(demo, config := preset("quick", episodes=5))
        >>> review = Review(train(config, split), split, load_dataset(demo.test))
        >>> rows = review.ask(25)["row"]
        >>> answers = {row: demo.test["label"].iloc[row - 1] for row in rows}
        >>> review.learn(answers, new_classes=["DNS tunnel"]).detector.classes[-1]
        'DNS tunnel'
    """

    def __init__(self, model: Model, split: Split, traffic: Dataset) -> None:
        self.model, self.traffic = model, traffic
        self.answers: dict[int, str] = {}  # by row, from 0
        self._first_split = self._split = split

    def __repr__(self) -> str:
        learned = f"; learned {counts_text(self.answers)}" if self.answers else ""
        return f"<Review: {len(self.answers):,} of {len(self.traffic.train):,} records answered{learned}>"

    @property
    def counts(self) -> dict[str, int]:
        """How many answers of each class have been learned."""
        return answer_counts(self.answers)

    def ask(self, count: int = ROUND) -> pd.DataFrame:
        """The records whose answers would teach most. `row` counts from 1."""
        seed = self.model.report.config.seed
        return as_table(pick_questions(self.model.detector, self._split.train, self.traffic, count, self.answers, seed))

    def learn(self, answers: Mapping[int, str], new_classes: Iterable[str] = ()) -> Model:
        """Learn from an answer for each `row`, and from all earlier answers. An empty answer skips its row.

        An answer is one of the model's classes, a known attack name, or one of `new_classes`. Any other is refused.
        """
        detector, rows = self.model.detector, len(self.traffic.train)
        given = {row - 1: "" if pd.isna(name) else str(name) for row, name in answers.items()}
        confirmed = [new_classes] if isinstance(new_classes, str) else new_classes
        try:
            checked = as_classes(self.answers | given, rows, detector.labels, detector.classes, confirmed)
        except UnknownAnswerError as error:
            if error.may_be_new:
                raise UserError(f"{error} Do that with new_classes=[NAME].") from None
            raise
        if not any(checked.values()):
            raise UserError("There is no answer to learn from.")
        split = with_answers(self._first_split, [(self.traffic, checked)], detector.encoder.features)
        self.answers, self._split = checked, split.with_classes_first(detector.classes)
        self.model = train(review_config(self.model.report.config), self._split, start=self.model)
        return self.model

    def experiment(self, count: int = 100, should_stop: Callable[[], bool] = lambda: False) -> pd.DataFrame:
        """With labelled traffic: the scores after each round, of chosen and of random records. `model` stays."""
        points = experiment_points(self.model, self._split, self.traffic, count, should_stop)
        return pd.DataFrame(map(dict, points))


def experiment_points(
    model: Model, split: Split, traffic: Dataset, count: int, should_stop: Callable[[], bool]
) -> Iterator[ReviewPoint]:
    """The traffic's labels answer for one half of its distinct records. The other half is only scored."""
    detector, rng = model.detector, np.random.default_rng(model.report.config.seed)
    frame, truth = features_of(traffic, detector.encoder.features), true_classes(detector, traffic)
    if truth is None:
        raise UserError("The experiment needs a file with labels, which play the analyst.")
    rows = open_rows(detector, traffic, [])
    asked_half, scored_half = np.array_split(rng.permutation(rows[truth.codes[rows] >= 0]), 2)
    if len(scored_half) < 2 * ROUND:
        raise UserError(f"The experiment needs at least {4 * ROUND} distinct records with labels.")
    scored = Records(frame, scored_half, truth[scored_half], truth[scored_half], ())
    others = np.setdiff1d(rows, asked_half)
    # A round's own test score is not wanted, and the traffic may be that very test file.
    split = replace(split, test=split.validation, added_test=None)
    reviews = {picked: Review(model, split, traffic) for picked in ("chosen", "random")}
    most = min(count, len(asked_half))
    for answers in [*range(0, most, ROUND), most]:
        for picked, review in reviews.items():
            if should_stop():
                return
            if wanted := answers - len(review.answers):
                new_rows = asked_half[len(review.answers) : answers]
                if picked == "chosen":
                    questions = pick_questions(review.model.detector, review._split.train, traffic, wanted, others)
                    new_rows = np.array([question.row for question in questions])
                review.learn({row + 1: truth[row] for row in new_rows.tolist()}, truth.categories)
            score = review.model.detector.score(scored)
            yield ReviewPoint(
                picked=picked,
                answers=answers,
                accuracy=score.accuracy,
                macro_f1=score.macro_f1,
                false_alarms=score.alarm.false_alarm_rate if score.alarm else None,
                old_validation_accuracy=review.model.detector.score(split.validation).accuracy,
            )
