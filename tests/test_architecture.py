import ast
import re
import subprocess
import sys

import pytest

from idsenv.kinds import KINDS
from tests.support import ROOT

BASE = {
    "words",
    "rates",
    "errors",
    "paths",
    "files",
    "csv_files",
    "memory",
    "methods",
    "user_code",
    "method_changes",
    "method_transport",
    "references",
    "setting_facts",
    "config",
    "released",
    "__version__",
}
SUBJECTS = {"response", "trace", "review", "results"}
MAY_IMPORT = {
    "data": BASE,
    "detector": BASE | {"data"},
    "limits": BASE | {"detector"},
    "response": BASE,
    "trace": BASE | {"data", "detector"},
    "review": BASE | {"data", "detector"},
    "results": BASE | {"data", "detector", "response"},
    "kinds": BASE | {"data", "detector", "limits", "response", "review", "results"},
    "env": BASE | {"data", "detector", "response"},
    "agent": BASE | SUBJECTS | {"data", "detector", "limits", "env", "baselines"},
    "store": BASE | SUBJECTS | {"kinds", "data", "detector", "limits"},
    "worker": BASE | SUBJECTS | {"kinds", "data", "detector", "limits", "env", "agent", "store", "baselines"},
    "ui": BASE | SUBJECTS | {"kinds", "data", "detector", "limits", "store", "analysis"},
    "analysis": BASE | SUBJECTS | {"kinds", "data", "detector", "limits", "store"},
    "baselines": BASE | {"response", "data", "detector", "env"},
    "cli": BASE
    | SUBJECTS
    | {"kinds", "console", "data", "detector", "agent", "store", "analysis", "worker", "ui", "api"},
    "api": BASE | SUBJECTS | {"kinds", "data", "detector", "store", "analysis", "ui", "baselines"},
    "console": {"rates"},
    "install": set(),
    "__init__": {"config", "errors", "methods", "data", "detector", "env", "agent", "api"},
    "__main__": {"cli"},
    **{name: {"errors", "words", "methods", "user_code", "references", "setting_facts"} for name in BASE},
}


def imports(path):
    """Without those that only give a type its name."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [
        node for node in tree.body if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(path):
    return path.relative_to(ROOT / "idsenv").parts[0].removesuffix(".py")


def test_imports_point_one_way():
    for path in (ROOT / "idsenv").rglob("*.py"):
        own = {name.split(".")[1] for name in imports(path) if name.startswith("idsenv.")}
        assert own <= MAY_IMPORT[part_of(path)] | {part_of(path)}, path  # a new package needs its line above


def questions_about_the_kind(source):
    """Comparisons with a kind's name or class, and tables of them."""
    classes = {job.__name__ for job in KINDS.values()}

    def names_a_kind(node):
        return any(isinstance(part, ast.Name) and part.id in classes for part in ast.walk(node))

    def asks(node):
        match node:
            case ast.Compare():
                return re.search(r"\b(job|run|parent|other)\.kind\b|type\(.*job\)", ast.unparse(node))
            case ast.Call(func=ast.Name(id="isinstance" | "issubclass")):
                return names_a_kind(node.args[1])
            case ast.MatchClass():
                return names_a_kind(node.cls)
            case ast.Dict():
                return any(isinstance(key, ast.Name) and key.id in classes for key in node.keys)
            case ast.Constant():
                return "$.job.kind" in str(node.value)

    return [ast.unparse(node) for node in ast.walk(ast.parse(source)) if asks(node)]


def test_no_line_outside_the_kinds_and_the_migration_asks_which_kind_a_run_is():
    for path in [*(ROOT / "idsenv").rglob("*.py"), *(ROOT / "pages").glob("*.py")]:
        if path.parent.name != "kinds" and not path.name.startswith("format_"):
            assert list(questions_about_the_kind(path.read_text(encoding="utf-8"))) == [], path


@pytest.mark.parametrize(
    "line",
    ['run.job.kind == "rule"', "isinstance(run.job, Defend | Rule)", "{ReviewRound: show}", "type(run.job) is Train"],
)
def test_such_a_line_would_be_found(line):
    assert list(questions_about_the_kind(line))


def test_only_the_ui_imports_streamlit():
    users = {part_of(p) for p in (ROOT / "idsenv").rglob("*.py") if any(n.startswith("streamlit") for n in imports(p))}
    assert users == {"ui"}
    assert "streamlit" not in loaded_by("import idsenv.ui.charts.runs, idsenv.ui.charts.studies")


PUBLIC_STREAMLIT = re.compile(r"streamlit(\.typing\.\w+|\.delta_generator\.DeltaGenerator)?")  # a container's type
PUBLIC_THOUGH_UNDERSCORED = {"_replace", "_asdict", "_fields", "_make", "_exit"}  # of named tuples, and `os._exit`
INTERNALS = {"ui/streamlit_internals.py", "agent/sb3_internals.py", "agent/passes.py"}  # the last has torch's


def internals_used_by(path):
    """Streamlit's inner modules, and the private names of other objects, unless this file sets them on its own."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    private = [node for node in nodes if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)]
    own = {node.attr for node in private if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in private:
        if (
            ast.unparse(node.value) not in ("self", "cls", "super()")
            and node.attr not in own | PUBLIC_THOUGH_UNDERSCORED
        ):
            yield ast.unparse(node)
    yield from (name for name in imports(path) if name.startswith("streamlit") and not PUBLIC_STREAMLIT.fullmatch(name))


def test_the_internals_of_each_library_are_used_in_one_file():
    paths = [*(ROOT / "idsenv").rglob("*.py"), *(ROOT / "pages").glob("*.py"), ROOT / "app.py"]
    users = {path for path in paths if any(internals_used_by(path))}
    assert users == {ROOT / "idsenv" / name for name in INTERNALS}


def test_no_script_replaces_a_function_of_the_browsers_history():
    for path in (ROOT / "assets").glob("*.js"):
        assert not re.search(r"(push|replace)State\s*=[^=]", path.read_text(encoding="utf-8")), path


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    )


def test_the_web_server_never_imports_torch():
    wanted = {name for path in [ROOT / "app.py", *(ROOT / "pages").glob("*.py")] for name in imports(path)}
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts) for path in ROOT.glob("idsenv/ui/**/[!_]*.py")}
    assert not any(name.startswith(("torch", "idsenv.agent", "idsenv.worker")) for name in wanted)
    assert "torch" not in loaded_by(f"import {', '.join(modules)}")


@pytest.mark.parametrize("argument", ["--help", "runs"])
def test_quick_commands_import_nothing_heavy(argument):
    code = f"from idsenv.cli import main\ntry: main([{argument!r}])\nexcept SystemExit: pass"
    assert not {"torch", "streamlit", "sklearn"} & loaded_by(code)


def test_an_evasion_test_on_the_command_line_imports_no_torch():
    code = "from idsenv.kinds import Evade\nfrom idsenv.worker import warm_up\nwarm_up(Evade.worker)"
    assert "torch" not in loaded_by(f"import idsenv.cli.evade\n{code}")


def type_names(source):
    """The classes and type aliases of a module, without any leading underscore."""
    for node in ast.parse(source).body:
        match node:
            case ast.ClassDef(name) | ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                name = name.lstrip("_")
                if name[:1].isupper() and not name.isupper():
                    yield name


def test_no_two_classes_or_types_share_a_name():
    assert list(type_names("class _Rule: ...\nBlock = dict\nMOST = 1\nmode = 2")) == ["Rule", "Block"]
    homes = {}
    for path in (ROOT / "idsenv").rglob("*.py"):
        for name in type_names(path.read_text(encoding="utf-8")):
            homes.setdefault(name, []).append(str(path.relative_to(ROOT)))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
