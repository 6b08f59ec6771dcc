"""A function of the user's: its source as a run records it, and its errors as the user reads them."""

import dis
import hashlib
import inspect
import linecache
import site
import sys
import sysconfig
import textwrap
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Literal

from idsenv.errors import UserError

MethodKind = Literal["reward", "algorithm", "baseline", "rule"]

_HASH_DIGITS = 8
_LONGEST_VALUE = 2000  # characters. A longer value is recorded by its hash
_LARGEST_SEED = 2**64  # NumPy gives an unseeded generator a far larger one

# The lines of the user's files when their code was run. A file on disk may have been edited since.
_lines_by_file: dict[str, list[str]] = {}


@dataclass(frozen=True)
class MethodSource:
    """What a run records of a user's method. It is shown and compared, and never run."""

    kind: MethodKind
    name: str
    text: str  # the function, after the user's own helpers, classes and constants that it uses
    hash: str  # the start of the text's SHA-256
    file: str  # without its folder
    summary: str = ""  # the first paragraph of its docstring, for the Methods text


def source_of(kind: MethodKind, function: Callable[..., Any]) -> MethodSource:
    """An edit changes the hash only if this function uses what was edited."""
    reader = _Reader()
    reader.read(function.__name__, function)
    text = "\n\n".join(reader.pieces) + "\n"
    digest = hashlib.sha256(text.encode()).hexdigest()[:_HASH_DIGITS]
    file = Path(inspect.unwrap(function).__code__.co_filename).name
    first_paragraph = (inspect.getdoc(function) or "").split("\n\n")[0]
    return MethodSource(kind, function.__name__, text, digest, file, summary=" ".join(first_paragraph.split()))


def hash_of(function: Callable[..., Any]) -> str:
    """For any callable, such as a lambda or a partial. It changes with the source, and with the values that it uses."""
    reader = _Reader()
    reader.read("function", function)
    return hashlib.sha256("\n".join(reader.pieces).encode()).hexdigest()[:_HASH_DIGITS]


def remember_file_of(function: Callable[..., Any]) -> None:
    """Call this while the function's file is being run."""
    file = inspect.unwrap(function).__code__.co_filename
    linecache.checkcache(file)
    _lines_by_file[file] = linecache.getlines(file)


def modules_used_by(function: Callable[..., Any]) -> tuple[set[ModuleType], set[ModuleType]]:
    """The user's own modules that it uses, and those of them that are imported inside a function."""
    reader = _Reader()
    reader.read(function.__name__, function)
    return reader.modules, reader.imported_late


@contextmanager
def errors_explained(kind: MethodKind, function: Callable[..., Any]) -> Iterator[None]:
    """Turns an exception into a `UserError` with the last file and line of the user's that it came through."""
    try:
        yield
    except UserError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        code = inspect.unwrap(function).__code__
        place = place_of(error) or f"{Path(code.co_filename).name}, line {code.co_firstlineno}"
        raise UserError(f"The {kind} {function.__name__} failed in {place}: {described(error)}") from error


def place_of(error: BaseException) -> str | None:
    """Such as "my_methods.py, line 12"."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users_file(frame.filename)]
    return f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else None


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


class _Reader:
    """Follows the names that a function uses. It reads values, not files, so it works in a notebook too."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.modules: set[ModuleType] = set()
        self.imported_late: set[ModuleType] = set()
        self._seen: set[int] = set()
        self._inside: set[int] = set()

    def read(self, name: str, value: Any) -> None:
        text = self._text_of(value)
        if inspect.ismodule(value):
            self._add(f"import {text}" if text == name else f"import {text} as {name}")
        elif text.endswith(f".{name}") and callable(value):
            self._add(f"from {text.removesuffix(f'.{name}')} import {name}")
        elif text != name:
            self._add(f"{name} = {text}")

    def _add(self, piece: str) -> None:
        if piece not in self.pieces:
            self.pieces.append(piece)

    def _text_of(self, value: Any) -> str:
        """What stands for a value. The source of the user's code in it is added to `pieces`."""
        if value is None or isinstance(value, bool | int | float | str | bytes | list | tuple | set | frozenset | dict):
            text = self._text_of_data(value)
            return text if len(text) <= _LONGEST_VALUE else _fingerprint(text)
        if isinstance(value, partial):
            return f"partial{self._text_of((value.func, value.args, value.keywords))}"
        if inspect.ismethod(value):
            return f"{self._text_of(value.__self__)}.{value.__name__}"
        if inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value):
            return self._text_of_code(value)
        if _is_users(type(value)):
            return self._text_of_object(value)
        if type(value).__name__ == "Generator" and hasattr(value, "bit_generator"):  # its state moves as it is used
            seed = value.bit_generator.seed_seq.entropy
            is_unseeded = isinstance(seed, int) and seed > _LARGEST_SEED
            return f"numpy.random.default_rng({'' if is_unseeded else seed})"
        if type(value).__module__.startswith("torch") and hasattr(value, "detach"):  # its pickle holds its address
            return _fingerprint(value.detach().cpu().numpy())
        return _fingerprint(value)

    def _text_of_object(self, value: Any) -> str:
        class_name = self._text_of(type(value))
        if id(value) in self._inside:  # it refers to itself
            return class_name
        self._inside.add(id(value))
        slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
        fields = self._text_of(getattr(value, "__dict__", slots))
        self._inside.remove(id(value))
        return f"{class_name}({fields})"

    def _text_of_data(self, value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self._text_of(key)}: {self._text_of(item)}" for key, item in value.items()) + "}"
        if isinstance(value, set | frozenset):
            return "{" + ", ".join(sorted(map(self._text_of, value))) + "}"
        if isinstance(value, list | tuple):
            return "[" + ", ".join(map(self._text_of, value)) + "]"
        return repr(value)

    def _text_of_code(self, code: Any) -> str:
        inner = inspect.unwrap(code) if inspect.isroutine(code) else code
        if not _is_users(inner):
            module_name = getattr(inner, "__module__", None) or ""
            public = [part for part in module_name.split(".") if part and not part.startswith("_")]
            return ".".join([*public, inner.__name__])
        if id(code) not in self._seen:
            self._seen.add(id(code))
            if module := inspect.getmodule(inner):
                self.modules.add(module)
            if inspect.ismodule(inner):
                self._read_module(inner)
            elif inspect.isclass(inner):
                self._read_class(inner)
            else:
                if inspect.isfunction(code) and code is not inner and _is_users(code):  # the user's own decorator
                    self._read_names_in(code)
                    self._add(_source_text(code.__code__))
                self._read_names_in(inner)
                self._add(_source_text(inner.__code__))
        return str(inner.__name__)

    def _read_module(self, module: ModuleType) -> None:
        for name, value in vars(module).items():
            if not name.startswith("__"):
                self.read(name, value)

    def _read_class(self, cls: type) -> None:
        """Member by member, since a notebook does not keep the source of a class."""
        lines = [f"class {cls.__name__}({', '.join(map(self._text_of, cls.__bases__))}):"]
        for name, member in vars(cls).items():
            function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            function = inspect.unwrap(function) if inspect.isfunction(function) else function
            if inspect.isfunction(function) and _is_users(function):
                self._read_names_in(function)
                lines.append(_source_text(function.__code__))
            elif not name.startswith(("__", "_abc_")) and not inspect.isdatadescriptor(member):
                lines.append(f"{name} = {self._text_of(member)}")
        self._add("\n".join([lines[0], *(textwrap.indent(line, "    ") for line in lines[1:])]))

    def _read_names_in(self, function: FunctionType) -> None:
        for name in dict.fromkeys(_names_in(function.__code__, ("LOAD_GLOBAL", "LOAD_NAME"))):
            if name in function.__globals__:
                self.read(name, function.__globals__[name])
        for name in _names_in(function.__code__, ("IMPORT_NAME",)):
            if module := _users_module(name):
                self.imported_late.add(module)
                self.read(name, module)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__":
                with suppress(ValueError):  # it has no value yet
                    self.read(name, cell.cell_contents)
        if defaults := [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
            self._add(f"# The defaults of {function.__name__}: {self._text_of(defaults)}")


def _names_in(code: CodeType, operations: tuple[str, ...]) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in operations:
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant, operations)


def _users_module(name: str) -> ModuleType | None:
    with suppress(Exception):  # the run that imports it will report what is wrong
        spec = find_spec(name.partition(".")[0])
        if spec and spec.has_location and _is_users_file(str(spec.origin)):
            return import_module(name)
    return None


def _source_text(code: CodeType) -> str:
    if lines := _lines_by_file.get(code.co_filename):
        return textwrap.dedent("".join(inspect.getblock(lines[code.co_firstlineno - 1 :]))).strip()
    return _first_source_text(code, code.co_filename)


@cache
def _first_source_text(code: CodeType, file: str) -> str:
    """Of a function in another file of the user's. `file` is part of the key, since equal code can be in two."""
    try:
        return textwrap.dedent(inspect.getsource(code)).strip()
    except OSError:  # it was typed at a prompt that keeps no source
        return f"# {code.co_name} has no source text. Its compiled code is {_fingerprint(_compiled(code))}"


def _compiled(code: CodeType) -> list[Any]:
    constants = [_compiled(constant) if isinstance(constant, CodeType) else constant for constant in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _fingerprint(value: Any) -> str:
    import joblib  # which is slow to import

    try:
        return f"<{type(value).__name__} {joblib.hash(value)[:_HASH_DIGITS]}>"
    except Exception:  # such as a lock or an open file. Pickling can raise anything
        return f"<{type(value).__name__}>"


def _is_users(code: Any) -> bool:
    if inspect.isfunction(code):
        return _is_users_file(code.__code__.co_filename) and code.__code__.co_qualname[:11] != "__create_fn"
    name = code.__name__ if inspect.ismodule(code) else getattr(code, "__module__", "")
    file = getattr(code if inspect.ismodule(code) else sys.modules.get(name), "__file__", None)
    return name == "__main__" or bool(file and _is_users_file(file))


@cache
def _is_users_file(file: str) -> bool:
    """Anything but Python itself, an installed library and idsenv."""
    if (
        file.startswith("<frozen")
        or "site-packages" in Path(file).parts
        or file.endswith((".pyx", ".pxi", ".pxd", ".so", ".pyd"))
    ):
        return False
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders = [*map(Path, libraries), Path(__file__).parent]
    return not any(Path(file).resolve().is_relative_to(folder.resolve()) for folder in folders)
