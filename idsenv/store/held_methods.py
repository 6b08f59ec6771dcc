"""Which of the user's methods are at hand. A process that can run one, or start workers that can, holds a lock."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from idsenv.store.database import Database


@contextmanager
def holding(database: Database, hashes: Iterable[str]) -> Iterator[None]:
    with ExitStack() as held:
        for digest in hashes:
            lock = database.lock(f"method-{digest}-{secrets.token_hex(4)}")
            held.callback(_remove, Path(lock.lock_file))
            held.enter_context(lock)
        yield


def held_hashes(database: Database) -> set[str]:
    names = (path.stem for path in (database.home / "locks").glob("method-*-*.lock"))
    return {name.split("-")[1] for name in names if database.is_held(name)}


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
