"""The command line's grammar. Commands import what they need late, so that `--help` answers at once."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from idsenv import __version__
from idsenv.console import say
from idsenv.errors import UserError

_COMMANDS_THAT_TRAIN = ("app", "train", "sweep", "resume", "continue", "review", "defend")


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console need not be UTF-8
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # macOS: it cannot be limited once NumPy has loaded
    options = _parser().parse_args(arguments)
    module, function = options.command.split(":")
    try:
        for file in getattr(options, "methods", []):
            import_module("idsenv.method_transport").load_methods_file(Path(file))
        command = getattr(import_module(f"idsenv.cli.{module}"), function)
        return int(command(options) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again on exit
        return 0
    except UserError as error:
        say(f"idsenv: {error} {error.command_hint}".rstrip())
    except MemoryError:
        say("idsenv: This computer ran out of memory.")
    except OSError as error:
        file = f": {error.filename}" if error.filename else ""
        say(f"idsenv: {error.strerror or error}{file}.")
    except KeyboardInterrupt:
        say("idsenv: Interrupted.")
        return 130
    return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="idsenv",
        description="Deep Q-learning for network intrusion detection.",
        epilog="Datasets and runs are kept in one folder. The environment variable IDSENV_HOME names another.",
    )
    parser.add_argument("--version", action="version", version=f"idsenv {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, text: str, has_json: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(command=function)
        if has_json:
            sub.add_argument("--json", action="store_true", help="print one JSON value; progress goes to stderr")
        return sub

    app = command("app", "app:app", "open the dashboard", has_json=False)
    app.add_argument("--port", type=int, metavar="N", help="default: 8501, or the next that is free")

    app.add_argument("--classroom", action="store_true", help="let a class in, with a join code")
    app.add_argument("--address", help="with --classroom: where to listen; default: every interface")
    app.add_argument("--host", action="append", default=[], help="with --classroom: a host name that students use")
    app.add_argument("--url", help="with --classroom: the address of a proxy in front of it, with any base path")
    app.add_argument("--new-code", action="store_true", help="with --classroom: replace the code and teacher's link")

    inspect = command("inspect", "data:inspect", "show how a file is read, without storing it")
    inspect.add_argument("files", metavar="FILE", nargs="+")
    _add_data_options(inspect)

    store = command("import", "data:import_files", "store one or more files as a dataset")
    store.add_argument("files", metavar="FILE", nargs="+")
    store.add_argument("--name", help="default: made from the names of the files")
    store.add_argument("--share", action="store_true", help="give it to the classroom's teacher, and share it")
    _add_data_options(store)

    flows = command("flows", "data:flows", "write a packet capture's flows as a table")
    flows.add_argument("files", metavar="CAPTURE", nargs="+")
    flows.add_argument("--out", metavar="OUT.csv", required=True)
    _add_capture_options(flows)

    train = command("train", "runs:train", "train an agent and score it")
    _add_run_options(train)
    train.add_argument("--seed", metavar="N", help="the same as --set seed=N")

    sweep = command("sweep", "studies:sweep", "compare settings over seeds")
    _add_run_options(sweep)
    sweep.add_argument("--grid", metavar="KEY=V1,V2", action="append", default=[], help="an axis; several make a grid")
    _add_trials_option(sweep)
    sweep.add_argument(
        "--baselines", metavar="A,B", nargs="?", const="all", help="add baselines; default: the quick ones"
    )
    text = "attack each run after its training; the same as --set evasion_test=true"
    sweep.add_argument("--evasion-test", action="store_true", help=text)
    _add_study_options(sweep)
    _add_ranking_option(sweep, "macro_f1, or alarm_f1 for a binary task")

    resume = command("resume", "studies:resume", "finish a study that was stopped")
    resume.add_argument("study", metavar="STUDY")
    resume.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to send the runs to")

    papers = command("papers", "studies:papers", "rerun a published experiment, or list them")
    papers.add_argument("experiment", metavar="EXPERIMENT", nargs="?")
    papers.add_argument("data", metavar="DATA", nargs="?", help="a file or a stored dataset")
    _add_data_options(papers)
    _add_study_options(papers)

    rule = command("rule", "runs:rule", "score a run's agent under another decision rule, as a linked run")
    rule.add_argument("run", metavar="RUN")
    rule.add_argument(
        "--set", metavar="KEY=VALUE", action="append", required=True, help="alarm_threshold or novelty_budget"
    )

    more = command("continue", "runs:keep_learning", "train a run further, as a linked run")
    more.add_argument("run", metavar="RUN")
    more.add_argument("data", metavar="DATA", nargs="?", help="newly labelled traffic: a file or a stored dataset")
    _add_data_options(more)
    more.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="such as episodes=30")

    review = command("review", "review:review", "teach a run's model about new traffic, with a few answers")
    review.add_argument("run", metavar="RUN")
    review.add_argument("file", metavar="FILE")
    review.add_argument("--count", type=int, metavar="N", help="how many records to ask about; default: 25")
    text = "confirm that this answer names a new class; give it once for each"
    review.add_argument("--new-class", metavar="NAME", action="append", default=[], help=text)
    step = review.add_mutually_exclusive_group(required=True)
    step.add_argument("--out", metavar="ASK.csv", help="write the records to ask about")
    step.add_argument("--answers", metavar="ASK.csv", help="learn from that file, with its answers filled in")
    step.add_argument("--experiment", action="store_true", help="let FILE's labels answer, up to --count; default: 100")

    defend = command("defend", "defend:defend", "learn when to block simulated hosts, behind a run's detector")
    defend.add_argument("run", metavar="RUN")
    defend.add_argument(
        "--set", metavar="KEY=VALUE", action="append", default=[], help="such as gamma=0 or algorithm=ppo"
    )
    text = "also score these blocking rules of yours, from --methods"
    defend.add_argument("--rules", metavar="NAME,...", action="append", default=[], help=text)
    defend.add_argument("--seed", metavar="N", help="the same as --set seed=N")
    defend.add_argument(
        "--grid", metavar="KEY=V1,V2", action="append", default=[], help="make it a study, with an axis"
    )
    defend.add_argument("--seeds", type=int, metavar="N", help="make it a study, with this many repeats")
    _add_trials_option(defend)

    evade = command("evade", "evade:evade", "test whether an attacker can hide from a run's detector, as a linked run")
    evade.add_argument("run", metavar="RUN")
    text = 'the columns that the attacker can raise, such as "attacker_controls=duration; src_bytes"'
    evade.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help=text)

    stop = command("stop", "store:stop", "stop a run or a study, and keep what it has learned")
    stop.add_argument("id", metavar="ID", help="of a run or a study")

    command("restore", "store:restore_backup", "put the latest backup in the place of a damaged store.db")

    command("runs", "runs:list_runs", "list the runs, newest first")

    export = command("export", "runs:export", "save a run's model bundle, or a defender's policy")
    export.add_argument("run", metavar="RUN")
    export.add_argument("out", metavar="OUT.zip")

    write_up = command("print", "studies:write_up", "print a run's or a study's tables, methods or references")
    write_up.add_argument("id", metavar="ID", help="of a run or a study")
    write_up.add_argument(
        "what", choices=["results", "settings", "methods", "bibtex", "trials"], help="tables are in LaTeX"
    )
    write_up.add_argument("--test-scores", action="store_true", help="add a study's test scores to its results")
    _add_ranking_option(write_up, "what the study was started with")

    predict = command("predict", "predict:predict", "give verdicts and alerts for files, a folder or a pipe")
    predict.add_argument("model", metavar="MODEL.zip")
    predict.add_argument("files", metavar="FILE", nargs="+", help="a file, a folder, or - for standard input")
    text = "a verdict for each record: OUT.csv, OUT.jsonl, or -; default: -, unless --alerts or --json is given"
    predict.add_argument("--out", metavar="OUT", help=text)
    predict.add_argument("--format", choices=["csv", "jsonl"], help="of the verdicts; default: by OUT's suffix, or csv")
    predict.add_argument("--alerts", metavar="OUT.jsonl", help="alarms grouped into alerts, as Suricata's EVE; or -")
    predict.add_argument("--window", type=float, metavar="SECONDS", help="how long an alert stays open; default: 300")
    text = "for each verdict and alert, name up to N features that speak most for it"
    predict.add_argument("--reasons", type=int, default=0, metavar="N", help=text)

    explain = command("explain", "explain:explain_record", "say why one record gets its verdict")
    explain.add_argument("run", metavar="RUN", help="a run, or a model bundle")
    explain.add_argument("file", metavar="FILE")
    explain.add_argument("--row", type=int, metavar="N", required=True, help="the record's number; the first is 1")

    refit = command("recalibrate", "models:recalibrate_guard", "fit a model's novelty guard to your normal traffic")
    refit.add_argument("model", metavar="MODEL.zip")
    refit.add_argument("file", metavar="FILE")
    refit.add_argument("--out", metavar="NEW.zip", required=True)
    refit.add_argument(
        "--budget", type=float, help="the share of normal traffic it may flag; default: its own, or 0.05"
    )
    for name in _COMMANDS_THAT_TRAIN:
        text = "a file of your own rewards, algorithms, baselines and rules; it is run"
        commands.choices[name].add_argument("--methods", metavar="FILE.py", action="append", default=[], help=text)
    return parser


def _add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--test", metavar="FILE", help="a test file; without one, distinct records are held out")
    parser.add_argument("--label", metavar="COLUMN", help="the label column, if the wrong one or none is found")
    parser.add_argument(
        "--normal", metavar="CLASS", action="append", default=[], help="a class of normal traffic; several become one"
    )
    parser.add_argument("--sample", type=int, metavar="N", help="keep N records, with no rare class lost")
    parser.add_argument(
        "--common-columns", action="store_true", help="keep what every flow tool gives, so that tools can be mixed"
    )
    _add_capture_options(parser)
    parser.add_argument("--keep", metavar="COLUMN", action="append", default=[], help="use a column that is left out")
    parser.add_argument("--ignore", metavar="COLUMN", action="append", default=[], help="leave out a column")


def _add_capture_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--class-per-file", action="store_true", help="label files that have no label by their names")
    add("--attacker", metavar="ADDRESS", action="append", default=[], help="label this host's flows as attacks")
    add(
        "--attack-time", metavar=("START", "END"), nargs=2, action="append", default=[], help="the same by time, in UTC"
    )
    add("--idle-timeout", type=int, metavar="SECONDS", help="a capture's flow ends after this silence; default: 120")
    add("--active-timeout", type=int, metavar="SECONDS", help="or after this long in all; default: 1800")


def _add_study_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="repeats of each setting; default: 3")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to send the runs to")


def _add_trials_option(parser: argparse.ArgumentParser) -> None:
    text = "search: draw this many settings from ranges, such as --grid learning_rate=0.0001..0.01"
    parser.add_argument("--trials", type=int, metavar="N", help=text)


def _add_ranking_option(parser: argparse.ArgumentParser, default: str) -> None:
    text = f"the metric that ranks a study, such as accuracy, recall or false_alarms; default: {default}"
    parser.add_argument("--rank-by", metavar="KEY", default="", help=text)


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file, the name of a stored dataset, or demo")
    parser.add_argument("more_files", metavar="FILE", nargs="*", default=[], help="further files of the same dataset")
    _add_data_options(parser)
    parser.add_argument("--choices-of", metavar="RUN", help="use the dataset's choices as they were for that run")
    parser.add_argument(
        "--preset", default="recommended", help="recommended, quick, gradual, zero-day, gulmez-2021 or alavizadeh-2022"
    )
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="such as hidden_ratio=2/3")
