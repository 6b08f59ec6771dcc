"""Makes `.venv` in this clone and installs idsenv there: `python idsenv/install.py`.

With `--save-wheels` it also keeps every package in `wheels`. A clone that has that folder installs from it, offline.

It needs only the standard library, and runs on any other Python too, in order to say which one it needs.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

CLONE = Path(__file__).resolve().parents[1]
VENV = CLONE / ".venv"
WHEELS = CLONE / "wheels"
PYTHON = (3, 14)  # NFStream has no build for 3.15 yet
FAULTY_PYTHON = (3, 14, 1)  # networkx, which PyTorch needs, refuses it
BUILD_TOOLS = ["hatchling", "editables"]  # what `pip install -e .` fetches
TORCH_INDEX = os.environ.get("IDSENV_TORCH_INDEX", "https://download.pytorch.org/whl/cpu")
# Windows allows 260 characters, and PyTorch has a path of 167 under `.venv\\Lib\\site-packages`.
LONGEST_WINDOWS_CLONE = 67
SYSTEMS = "Linux with glibc 2.28 or newer, macOS 14 or newer on Apple silicon, and Windows on x86-64"


def why_unsupported() -> str:
    """These are the systems that PyTorch has a build for. Empty if this is one of them."""
    if sys.version_info[:2] != PYTHON or platform.python_implementation() != "CPython":
        return (
            f"This is {platform.python_implementation()} {platform.python_version()}, and idsenv needs Python 3.14. "
            "Install that, and then run: python3.14 idsenv/install.py"
        )
    if sys.version_info[:3] == FAULTY_PYTHON:
        return "networkx, which PyTorch needs, does not run on Python 3.14.1. Install a later 3.14."
    system, machine = platform.system(), platform.machine().lower()
    if system == "Linux":
        library, version = platform.libc_ver()
        name = f"Linux with {library or 'another C library than glibc'} {version}".strip()
        is_supported = machine in ("x86_64", "aarch64") and library == "glibc" and _numbers(version) >= (2, 28)
    elif system == "Darwin":
        name = f"macOS {platform.mac_ver()[0]}"
        is_supported = machine == "arm64" and _numbers(platform.mac_ver()[0]) >= (14,)
    else:
        name, is_supported = system, system == "Windows" and machine == "amd64"
    if not is_supported or sys.maxsize < 2**32:
        return f"PyTorch has no build for this Python on {name} ({machine}). idsenv runs on {SYSTEMS}."
    if system == "Windows" and len(str(CLONE)) > LONGEST_WINDOWS_CLONE and not _allows_long_paths():
        return (
            f"The path {CLONE} is too long for PyTorch's files. Move the clone to a path of at most "
            f"{LONGEST_WINDOWS_CLONE} characters, or turn on long paths in Windows."
        )
    return ""


def pip_settings(listed: str) -> "dict[str, str]":
    """From `pip config list`. As in pip, the environment beats the command's section, which beats the global one."""
    settings = {}
    for section in ("global", "install", ":env:"):
        settings.update(dict(re.findall(rf"^{section}\.([\w-]+)='(.+)'$", listed, re.MULTILINE)))
    return settings


def fetch_cpu_torch(pip: "list[str]", command: "list[str]") -> None:
    """On Linux, PyPI's torch brings about 3 GB of CUDA, which idsenv never uses."""
    [version] = re.findall(r"^torch==(\S+)", (CLONE / "requirements.txt").read_text(encoding="utf-8"), re.MULTILINE)
    install = [*pip, *command, "--no-deps", f"torch=={version}+cpu"]
    settings = pip_settings(subprocess.check_output([*pip, "config", "list"]).decode(errors="replace"))
    is_offline = settings.get("no-index", "0").lower() not in ("0", "false", "no", "off")
    has_mirror = is_offline or not re.match(
        r"https://pypi\.(python\.)?org/", settings.get("index-url", "https://pypi.org/")
    )
    if has_mirror or "extra-index-url" in settings or "find-links" in settings:
        print("Looking for PyTorch's CPU build where pip is set to look.", flush=True)
        if subprocess.call(install, stderr=subprocess.DEVNULL) == 0:
            return
    if not has_mirror and subprocess.call([*install, "--retries", "1", "--index-url", TORCH_INDEX]) == 0:
        return
    print("PyTorch's CPU build could not be fetched, so its usual one is installed. That can be 3 GB.", flush=True)


def save_wheels(pip: "list[str]") -> None:
    """Built here, since a package that comes as source needs the network to be built."""
    unfinished = CLONE / "wheels-unfinished"
    command = ["wheel", "--wheel-dir", str(unfinished)]
    unfinished.mkdir(exist_ok=True)
    if platform.system() == "Linux":
        fetch_cpu_torch(pip, command)
    # Beside PyPI's torch, pip prefers the one marked +cpu.
    _run([*pip, *command, "--find-links", str(unfinished), "-r", "requirements.txt", *BUILD_TOOLS])
    shutil.rmtree(WHEELS, ignore_errors=True)
    unfinished.rename(WHEELS)


def main(arguments: "list[str]") -> None:
    if arguments not in ([], ["--save-wheels"]):
        sys.exit("The only option is --save-wheels.")
    problem = why_unsupported()
    if problem:
        sys.exit(f"{problem} Nothing was downloaded.")
    python = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
    pip = [str(python), "-m", "pip"]
    _run([sys.executable, "-m", "venv", *_clear_if_outdated(), str(VENV)])
    if arguments:
        save_wheels(pip)
    install = [*pip, "install", "-r", "requirements.txt", "-e", "."]
    if WHEELS.is_dir():
        print(f"Installing from {WHEELS} alone. Delete that folder to use the network.", flush=True)
        install += ["--no-index", "--find-links", str(WHEELS)]
    elif platform.system() == "Linux":
        fetch_cpu_torch(pip, ["install"])
    _run(install)


def _clear_if_outdated() -> "list[str]":
    """A `.venv` that another Python made would keep that Python."""
    settings = VENV / "pyvenv.cfg"
    is_outdated = settings.exists() and "= {}.{}.".format(*PYTHON) not in settings.read_text(encoding="utf-8")
    return ["--clear"] if is_outdated else []


def _run(command: "list[str]") -> None:
    if subprocess.call(command, cwd=str(CLONE)):
        sys.exit("The installation stopped. The reason is printed above.")


def _numbers(version: str) -> "tuple[int, ...]":
    return tuple(int(part) for part in re.findall(r"\d+", version))


def _allows_long_paths() -> bool:
    query = ["reg", "query", r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem", "/v", "LongPathsEnabled"]
    return b"0x1" in subprocess.run(query, stdout=subprocess.PIPE).stdout


if __name__ == "__main__":
    main(sys.argv[1:])
