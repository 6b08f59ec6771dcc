"""The work of an evasion test."""

from idsenv.data.attacker import Attacker
from idsenv.detector.evasion import search
from idsenv.detector.evasion_report import Evasion, HeldOut
from idsenv.kinds import Evade
from idsenv.kinds.evade import controls_text
from idsenv.results import EvasionResult
from idsenv.store.queue import Outcome
from idsenv.worker.work_order import WorkOrder


def run_test(order: WorkOrder) -> Outcome:
    detector = order.parent_model.detector
    job = Evade.of(order.run)
    attacker = Attacker.fit(order.split, controls_text(job.columns))
    parts: list[HeldOut] = ["validation", "test"] if job.with_validation else ["test"]
    found: dict[HeldOut, Evasion] = {}

    def show(done: float) -> None:
        order.observer.record_result(EvasionResult(done=(len(found) + done) / len(parts)))

    for part in parts:
        records = getattr(order.split, part)
        evasion = search(detector, attacker, records, order.run.config.seed, order.should_stop, show, part)
        if evasion is None:
            return Outcome()
        found[part] = evasion
    result = EvasionResult(evasion=found["test"], on_validation=found.get("validation"), done=1)
    return Outcome(result=result, is_complete=True)
