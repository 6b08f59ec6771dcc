"""The work of an evasion test."""

from idsenv.data.attacker import Attacker
from idsenv.detector.evasion import search
from idsenv.kinds import Evade
from idsenv.kinds.evade import controls_text
from idsenv.results import EvasionResult
from idsenv.store.queue import Outcome
from idsenv.worker.tasks import WorkOrder


def run_test(order: WorkOrder) -> Outcome:
    detector = order.parent_model.detector
    attacker = Attacker.fit(order.split, controls_text(Evade.of(order.run).columns))

    def show(done: float) -> None:
        order.observer.record_result(EvasionResult(done=done))

    found = search(detector, attacker, order.split.test, order.run.config.seed, order.should_stop, show)
    if found is None:
        return Outcome()
    return Outcome(result=EvasionResult(evasion=found, done=1), is_complete=True)
