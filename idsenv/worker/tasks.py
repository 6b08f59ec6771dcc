"""The work of each kind of run. A job's `worker` names one of these functions, and none of them knows the store."""

from idsenv.agent import defend, train
from idsenv.agent.reviewing import experiment_points
from idsenv.agent.trace import record_trace
from idsenv.agent.watching import one_run_at_a_time
from idsenv.baselines.fitting import fit_baseline
from idsenv.detector import Model
from idsenv.detector.evaluation import evaluate
from idsenv.detector.evasion_after_training import attacker_for, with_evasion_tests
from idsenv.kinds import Experiment
from idsenv.results import CurveResult, DetectionResult, ResponseResult
from idsenv.store.queue import Outcome
from idsenv.worker.work_order import WorkOrder


def train_agent(order: WorkOrder) -> Outcome:
    return _outcome_of(_trained(order))


def train_and_record(order: WorkOrder) -> Outcome:
    model = _trained(order)
    trace = None if model.report.stopped else record_trace(order.run.config, order.split, model.detector)
    return _outcome_of(model)._replace(trace=trace)


def apply_rule(order: WorkOrder) -> Outcome:
    parent, config = order.parent_model, order.run.config
    ruled = parent.detector.with_rule(config.alarm_threshold, config.novelty_budget)
    with one_run_at_a_time():  # as after training, so that the scoring times can be compared
        detector, scores = evaluate(ruled, order.split)
    report = parent.report.model_copy(update={"config": config, "change": None, "evasion_tests": {}, **scores})
    if parent.report.evasion_tests:  # the parent's findings were about its own rule
        report = with_evasion_tests(report, detector, attacker_for(config, order.split), order.split, order.should_stop)
    return _outcome_of(Model(detector, report, parent.dqn_zip))


def fit_classifier(order: WorkOrder) -> Outcome:
    report = fit_baseline(order.run.method, order.run.config, order.split, order.should_stop)
    return Outcome.of(report, DetectionResult) if report else Outcome()


def train_defender(order: WorkOrder) -> Outcome:
    changes = order.run.config.model_dump()
    defender = defend(
        order.parent_model, order.split, changes, order.on_episode, order.should_stop, observer=order.observer
    )
    return Outcome.of(defender.report, ResponseResult, defender.dqn_zip) if defender.report.updates else Outcome()


def run_experiment(order: WorkOrder) -> Outcome:
    job, model = Experiment.of(order.run), order.parent_model
    assert order.datasets is not None
    traffic = order.datasets(job.traffic.dataset_id)
    points = []
    for point in experiment_points(model, order.split, traffic, job.most_answers, order.should_stop):
        points.append(point)
        order.observer.record_result(CurveResult(points=points))
    return Outcome(is_complete=not order.should_stop())


def _trained(order: WorkOrder) -> Model:
    return train(
        order.run.config, order.split, order.on_episode, order.should_stop, order.parent, observer=order.observer
    )


def _outcome_of(model: Model) -> Outcome:
    if not model.report.updates:
        return Outcome()
    return Outcome.of(model.report, DetectionResult, model.to_bytes(portable=False))
