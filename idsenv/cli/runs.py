"""`idsenv train`, `rule`, `continue`, `runs` and `export`."""

import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

from idsenv.analysis.comparison import data_title
from idsenv.cli.data import dataset_for
from idsenv.config import RunConfig, preset
from idsenv.console import answer, columns, say, table_lines
from idsenv.detector import Episode, Score
from idsenv.detector.bundle import save_model_file
from idsenv.detector.recalibration import REFITTED
from idsenv.detector.report import Point
from idsenv.errors import UserError
from idsenv.kinds import Continue, Rule
from idsenv.rates import Rate, decimal
from idsenv.results.score_tables import short_class_table
from idsenv.store import Run, Store
from idsenv.store.backup import back_up
from idsenv.store.pool import Pool
from idsenv.store.run_record import Listed
from idsenv.words import counted, layer_sizes
from idsenv.worker import warm_up


def train(options: Namespace) -> int:
    config = config_from(options).changed({} if options.seed is None else {"seed": options.seed})
    store = Store()
    dataset = dataset_for(store.workspace(), options)
    return do_here(store, lambda: store.workspace().runs.submit(dataset, config), options)


def rule(options: Namespace) -> int:
    store = Store()
    parent = store.workspace().runs.get(options.run)
    return do_here(store, lambda: store.workspace().linked.start(Rule(), parent, changes_from(options)), options)


def keep_learning(options: Namespace) -> int:
    store = Store()
    parent = store.workspace().runs.get(options.run)
    added = dataset_for(store.workspace(), options, parent.data.origin) if options.data else None
    job = Continue.with_traffic(added)
    return do_here(store, lambda: store.workspace().linked.start(job, parent, changes_from(options)), options)


def do_here(store: Store, submit: Callable[[], Run], options: Namespace) -> int:
    def work(interrupted: threading.Event) -> tuple[Run, Exception | None]:
        with store.database.transaction():  # claimed as it is queued, so it lives and dies with this process
            run = submit()
            if (claim := store.queue.claim(only=run.id)) is None:
                raise UserError(f"The same work is already being done, as run {run.id}.")
        claim.interrupted = interrupted
        say(f"Run {claim.run.id} on {claim.run.data.name}")
        warm_up(claim.run.job.worker)
        from idsenv.worker.jobs import do_job

        error = do_job(store, claim, _progress(claim.run))
        return claim.run, error

    (run, error), interrupted = until_done(work)
    back_up(store.database.home)
    if options.json or not error:
        answer(options.json, run.as_json(), lambda: _describe(run))
    if error:
        say(f"idsenv: {run.error}")
        return 2 if isinstance(error, UserError) else 1
    return 130 if interrupted else 0


def _progress(run: Run) -> Callable[[Point], None]:
    said = time.monotonic()

    def tell(episode: Point) -> None:
        nonlocal said
        if time.monotonic() - said > 1:
            said = time.monotonic()
            say(
                f"episode {episode.number}/{run.config.episodes}  reward {episode.reward:.3f}  "
                f"loss {episode.loss:.4f}  {_validation(episode)}"
            )

    return tell


def _validation(point: Point) -> str:
    if isinstance(point, Episode):
        return f"validation accuracy {point.validation.rates['accuracy'].as_decimal()}"
    return f"validation return {point.greedy_reward:.2f}"


def until_done[T](work: Callable[[threading.Event], T]) -> tuple[T, bool]:
    """Work in a thread, so that Ctrl-C only sets the event that it is given. Also says whether that happened."""
    interrupted, future = threading.Event(), None
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: None).result()  # starting the thread can be interrupted, so do it while nothing is at stake
        while future is None or not future.done():
            try:
                future = future or pool.submit(work, interrupted)
                wait([future], timeout=0.2)
            except KeyboardInterrupt:
                interrupted.set()
                say("Interrupted: stopping, and keeping whatever has been learned.")
    return future.result(), interrupted.is_set()


def config_from(options: Namespace) -> RunConfig:
    return preset(options.preset).changed(changes_from(options))


def changes_from(options: Namespace) -> dict[str, str]:
    return dict(pair(setting, "--set") for setting in options.set)


def pair(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"{option} takes KEY=VALUE, not '{text}'.")
    return key.strip(), value.strip()


def list_runs(options: Namespace) -> None:
    store = Store()
    runs = store.workspace().runs.listing()
    waiting = [run for run in runs if run.status == "queued"]
    if waiting and not Pool(store.database).has_workers():
        resume = f", or run: idsenv resume {waiting[0].study}" if waiting[0].study else ""
        say(f"No worker is running, so {counted(len(waiting), 'queued run')} must wait. Open the dashboard{resume}")
    heading = ["id", "name", "status", "validation macro-F1", "test accuracy", "protocol"]
    rows = map(_line, runs)
    nothing = ["There are no runs yet. Try: idsenv train demo"]
    value = [run.as_json() for run in store.workspace().runs.all()] if options.json else None
    answer(options.json, value, lambda: columns([heading, *rows], indent="") if runs else nothing)


def _line(run: Listed) -> list[str]:
    if run.validation_macro_f1 is None or run.test_accuracy is None:
        return [run.id, run.name, run.status, "", "", run.error or ""]
    accuracy = Rate.of_share(run.test_accuracy, run.test_records or 0).as_decimal()
    return [run.id, run.name, run.status, decimal(run.validation_macro_f1, 4), accuracy, run.protocol or ""]


def export(options: Namespace) -> None:
    runs = Store().workspace().runs
    run = runs.get(options.run)
    content = runs.model_file(run)
    save_model_file(content, options.out, str(run.model_file))
    if run.training.guard_can_hold_records:
        say(f"Note: {REFITTED}")
    answer(options.json, {"run": options.run, "out": options.out}, lambda: [f"Saved {options.out}"])


def describe_score(score: Score) -> Iterator[str]:
    accuracy, majority = (score.rates[key].as_decimal() for key in ("accuracy", "largest_class_accuracy"))
    yield f"  accuracy {accuracy} (majority baseline: {majority})  macro-F1 {decimal(score.macro_f1, 4)}"
    if score.alarm:
        alarm = {key: rate.as_decimal() for key, rate in score.alarm.rates.items()}
        yield (
            f"  alarm: accuracy {alarm['accuracy']}  precision {alarm['precision']}  recall {alarm['recall']}  "
            f"F1 {decimal(score.alarm.f1, 4)} (always alarming: {decimal(score.alarm.always_f1, 4)})  "
            f"false-alarm rate {alarm['false_alarm_rate']}"
        )
    yield from table_lines(short_class_table(score))
    if note := score.few_records_note():
        yield f"  {note}"


def _describe(run: Run) -> Iterator[str]:
    training = run.training
    work = f": {training.updates:,} updates in {training.train_seconds:.1f} s"
    if training.hidden:
        work += f", hidden layer sizes {layer_sizes(training.hidden)}"
    yield f"Run {run.id} {run.status}{work if training.updates else ''}"
    if not (run.result and run.has_result):
        return
    yield run.result.conclusion(run)
    yield f"One seed. Data: {data_title(run)}."
    if training.scoring_microseconds is not None:
        yield f"Scoring took {decimal(training.scoring_microseconds, 1)} microseconds for each record, with encoding."
    for table in run.result.tables(run):
        yield f"{table.caption}:"
        yield from table_lines(table.rows)
    yield from (f"Note: {remark}" for remark in run.result.remarks(run))
    if run.job.model_file:
        yield f"Save the model: idsenv export {run.id} {'model' if run.is_detector else run.job.model_file}.zip"
