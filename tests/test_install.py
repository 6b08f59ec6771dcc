"""Every documented way to start."""

import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import QUICK_FLAGS, ROOT, dashboard, environment, status_of


def assert_is_private(server):
    listening = [own.laddr.ip for own in psutil.Process(server.pid).net_connections() if own.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    assert (status_of(server.url), status_of(server.url, Host="rebound.example")) == (200, 400)
    with pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{server.port}/_stcore/stream", origin="http://other.example")


def test_streamlit_run_from_any_folder(home, tmp_path):
    start = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port"]
    with dashboard(home, start=start, cwd=tmp_path) as server:
        assert_is_private(server)


def install(wanted, prefix):
    """Gives the folders of a new environment. Its libraries are borrowed from this one; idsenv itself is not."""
    venv.create(prefix)
    folders = sysconfig.get_paths("venv", {"base": prefix, "platbase": prefix})
    Path(folders["purelib"], "libraries.pth").write_text("\n".join(site.getsitepackages()))
    pip = [Path(folders["scripts"], "python"), "-m", "pip", "install", "--no-compile"]
    subprocess.run([*pip, "--no-deps", "--no-build-isolation", "--ignore-installed", wanted], check=True)
    return folders


def package_files(folders):
    library = Path(folders["purelib"])
    files = [*library.glob("idsenv/**/*"), *library.glob("idsenv-*/entry_points.txt")]
    return {file.relative_to(library): file.read_bytes() for file in files if file.is_file()}


def test_installed_outside_the_checkout_from_a_wheel_or_from_git(home, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "tests"))
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source], check=True)
    [wheel] = tmp_path.glob("*.whl")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
        subprocess.run([*git, *step], cwd=source, check=True, capture_output=True)
    folders, from_git = install(wheel, tmp_path / "venv"), install(f"git+{source.as_uri()}", tmp_path / "other")
    assert package_files(folders) == package_files(from_git)  # so what follows holds for both
    shutil.rmtree(source, ignore_errors=os.name == "nt")

    idsenv = Path(folders["scripts"], "idsenv")
    done = subprocess.run(
        [idsenv, "train", "demo", "--json", *QUICK_FLAGS], cwd=tmp_path, env=environment(home), capture_output=True
    )
    assert done.returncode == 0 and b"leaked" not in done.stderr, done.stderr
    assert json.loads(done.stdout)["status"] == "finished"
    installed = Path(folders["purelib"], "idsenv", "dashboard")
    for pattern in ("app.py", "pages/*.py", "assets/*.*", ".streamlit/config.toml"):
        assert {path.name for path in installed.glob(pattern)} == {path.name for path in ROOT.glob(pattern)}
    with dashboard(home, start=[idsenv, "app", "--port"], cwd=tmp_path) as server:
        assert_is_private(server)
