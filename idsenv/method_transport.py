"""How a user's methods travel: from their file into this process, and from this process to its workers.

Code is never taken from the store. A worker gets it over a pipe, or over Dask's channel, from the process that the
user gave it to.
"""

import io
import marshal
import pickle
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from idsenv.errors import UserError
from idsenv.methods import TABLES, Method, register, users_method
from idsenv.user_code import MethodSource, described, modules_used_by, place_of


class PackedMethod(NamedTuple):
    """A user's method, with all of the user's code that it needs."""

    source: MethodSource
    pickled: bytes
    problem: str = ""  # why it could not be pickled


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """cloudpickle leaves out the name of a function's file, which an error must give."""
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def load_methods_file(path: Path) -> None:
    """Run a file that registers methods. They stay as they are now, even if the file is edited later."""
    if not path.is_file():
        raise UserError(f"There is no methods file at {path}.")
    path = path.resolve()
    module = ModuleType(_module_name(path))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for its siblings. It comes last, so that none of them hides a library
    before = _users_methods()
    try:
        exec(compile(decode_source(path.read_bytes()), path, "exec"), vars(module))
    except SyntaxError as error:
        place = f"{Path(error.filename or path).name}, line {error.lineno or 1}"
        raise UserError(f"The methods could not be read. In {place}: SyntaxError: {error.msg}") from None
    except (Exception, SystemExit) as error:
        place = place_of(error) or path.name
        raise UserError(f"The methods could not be read. In {place}: {described(error)}") from None
    added = [method for method in _users_methods() if method not in before]
    if not added:
        raise UserError(
            f"{path.name} registers no method. Put a line such as @idsenv.register_reward above a function."
        )
    for method in added:
        register(method.title, replace(method, fixed_source=method.source))


def pack_methods() -> list[PackedMethod]:
    """Every method that the user has registered in this process."""
    return [_packed(method) for method in _users_methods()]


def unpack_methods(packed: Sequence[PackedMethod], needed: Iterable[MethodSource]) -> None:
    """Register a fresh copy of each, so that what one run leaves in a global variable never reaches the next."""
    wanted = {(source.kind, source.hash) for source in needed}
    for source, pickled, problem in packed:
        if (source.kind, source.hash) not in wanted:
            continue
        failure = f"The {source.kind} {source.name} of {source.file} could not be sent to a worker"
        if problem:
            raise UserError(f"{failure}: {problem}. Make that object inside the function.")
        try:
            function, modules = pickle.loads(pickled)  # from the process that started this work, never from the store
        except Exception as error:
            raise UserError(f"{failure}: {described(error)}") from error
        sys.modules.update(modules)  # for an import inside a function
        register(source.name, replace(users_method(source.kind, source.name, function), fixed_source=source))


def _users_methods() -> list[Method]:
    rows = (method for kind, table in TABLES.items() for method in table.values() if method.kind == kind)
    return [method for method in rows if method.function]


def _module_name(path: Path) -> str:
    """The name that `import` would give it, unless a library has that name."""
    name = path.stem.replace(".", "_")
    if name in sys.modules:
        other_file = getattr(sys.modules[name], "__file__", None)
    else:
        spec = find_spec(name)
        other_file = spec.origin if spec else str(path)
    return name if other_file == str(path) else f"users_{name}"


def _packed(method: Method) -> PackedMethod:
    source = method.source
    assert source is not None and method.function is not None
    used, imported_late = modules_used_by(method.function)
    already = cloudpickle.list_registry_pickle_by_value()
    by_value = [module for module in used if module.__name__ in sys.modules.keys() - already]
    for module in by_value:  # or the worker would import it from the disk, where it may have changed
        cloudpickle.register_pickle_by_value(module)
    try:
        modules = {module.__name__: module for module in imported_late}
        pickled = io.BytesIO()
        _Pickler(pickled).dump((method.function, modules))
        return PackedMethod(source, pickled.getvalue())
    except Exception as error:  # pickling can raise anything
        return PackedMethod(source, b"", described(error))
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
