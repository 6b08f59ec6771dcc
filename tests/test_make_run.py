"""What `make run` downloads, and from where, against package indexes on loopback that hold tiny substitutes."""

import os
import platform
import shutil
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from idsenv import install
from tests.support import ROOT

BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    return shutil.copy("idsenv-1-py3-none-any.whl", folder).rpartition("/")[2]
build_wheel = build_editable
"""


def wheel(folder, name, version, program=None):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
        if program:
            archive.writestr("substitute.py", program)
            archive.writestr(f"{info}/entry_points.txt", "[console_scripts]\nidsenv = substitute:main\n")


@contextmanager
def index(folder, *torch_versions):
    """Gives its address, and the list of paths that it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    for version in torch_versions:
        wheel(folder / "torch", "torch", version)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", asked
        finally:
            server.shutdown()


@pytest.fixture
def make_run(tmp_path):
    """Runs the real Makefile and installer in a clone whose `idsenv` only prints the version of its torch."""
    clone = tmp_path / "clone"
    (clone / "idsenv").mkdir(parents=True)
    for name in ("Makefile", ".python-version", "idsenv/install.py"):
        shutil.copy(ROOT / name, clone / name)
    (clone / "requirements.txt").write_text("torch==2.16.0\n")
    (clone / "backend.py").write_text(BACKEND)
    (clone / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    wheel(clone, "idsenv", "1", "from importlib.metadata import version\ndef main(): print('has', version('torch'))")

    def run(**settings):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "MAKE"))}
        environment |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_CACHE_DIR": "1"}
        command = ["make", "run", f"PYTHON={sys.executable}"]
        done = subprocess.run(command, cwd=clone, env=environment | settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_without_a_mirror_it_gets_the_cpu_build_from_pytorch(make_run, tmp_path):
    with index(tmp_path / "pytorch", "2.16.0+cpu") as (pytorch, _):
        assert make_run(IDSENV_TORCH_INDEX=pytorch).endswith("has 2.16.0+cpu\n")


@pytest.mark.parametrize("versions", [["2.16.0+cpu", "2.16.0"], ["2.16.0"]])
def test_with_a_mirror_it_asks_nobody_else(make_run, tmp_path, versions):
    with index(tmp_path / "pytorch", "2.16.0+cpu") as (pytorch, asked), index(tmp_path / "mirror", *versions) as mirror:
        assert make_run(IDSENV_TORCH_INDEX=pytorch, PIP_INDEX_URL=mirror[0]).endswith(f"has {versions[0]}\n")
    assert asked == []


def test_without_the_cpu_build_it_goes_on_with_the_usual_one(monkeypatch, capsys):
    monkeypatch.setattr(subprocess, "check_output", lambda command: b"")
    monkeypatch.setattr(subprocess, "call", lambda command: 1)
    install.fetch_cpu_torch(["pip"], ["install"])
    assert "its usual one is installed" in capsys.readouterr().out


def test_a_venv_of_another_python_is_made_again(monkeypatch, tmp_path):
    commands = []
    monkeypatch.setattr(install, "VENV", tmp_path)
    monkeypatch.setattr(install, "_run", commands.append)
    monkeypatch.setattr(install, "fetch_cpu_torch", lambda pip, command: None)
    for version, is_cleared in (("3.11.7", True), ("3.14.8", False)):
        (tmp_path / "pyvenv.cfg").write_text(f"version = {version}\n")
        commands.clear()
        install.main([])
        assert ("--clear" in commands[0]) == is_cleared


def test_the_environment_beats_pips_own_file():
    listed = ":env:.index-url='https://a/'\nglobal.index-url='https://b/'\nglobal.no-index='1'\ninstall.no-index='0'\n"
    assert install.pip_settings(listed) == {"index-url": "https://a/", "no-index": "0"}


def test_saved_wheels_are_built_online_and_installed_offline(monkeypatch, tmp_path):
    commands = []
    monkeypatch.setattr(install, "CLONE", tmp_path)
    monkeypatch.setattr(install, "WHEELS", tmp_path / "wheels")
    monkeypatch.setattr(install, "_run", commands.append)
    monkeypatch.setattr(install, "fetch_cpu_torch", lambda pip, command: commands.append(["cpu torch", *command]))
    install.main(["--save-wheels"])
    assert "wheel" in commands[-2] and (platform.system() != "Linux" or commands[1][:2] == ["cpu torch", "wheel"])
    commands.clear()
    install.main([])
    _, installing = commands
    assert installing[-3:] == ["--no-index", "--find-links", str(tmp_path / "wheels")]


@pytest.mark.parametrize(
    ("python", "system", "machine", "release", "message"),
    [
        ((3, 13), "Linux", "x86_64", "2.36", "needs Python 3.14"),
        ((3, 15), "Linux", "x86_64", "2.36", "needs Python 3.14"),
        ((3, 14, 1), "Linux", "x86_64", "2.36", "does not run on Python 3.14.1"),
        ((3, 14, 2), "Linux", "x86_64", "2.36", None),
        ((3, 14), "Linux", "x86_64", "2.17", "glibc 2.17"),
        ((3, 14), "Darwin", "x86_64", "15.1", "macOS 15.1 (x86_64)"),
        ((3, 14), "Darwin", "arm64", "13.6", "macOS 13.6"),
        ((3, 14), "Windows", "ARM64", "11", "Windows (arm64)"),
        ((3, 14), "Windows", "AMD64", "11", "too long"),
        ((3, 14), "Darwin", "arm64", "14.0", None),
        ((3, 14), "Linux", "aarch64", "2.28", None),
    ],
)
def test_an_unsupported_computer_is_told_first(monkeypatch, tmp_path, python, system, machine, release, message):
    monkeypatch.setattr(install, "CLONE", tmp_path / ("long" * 20))
    monkeypatch.setattr(install, "_allows_long_paths", lambda: False)
    monkeypatch.setattr(install, "_run", lambda command: sys.exit("installing"))
    facts = {"system": system, "machine": machine, "libc_ver": ("glibc", release), "mac_ver": (release,)}
    with monkeypatch.context() as pretend, pytest.raises(SystemExit) as stopped:
        for name, value in facts.items():
            pretend.setattr(platform, name, lambda value=value: value)
        pretend.setattr(sys, "version_info", python)
        install.main([])
    assert (message or "installing") in str(stopped.value)
