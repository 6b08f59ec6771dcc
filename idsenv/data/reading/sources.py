"""Files, plain or packed, as streams of bytes."""

import gzip
import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from idsenv.errors import UserError

MAX_UNPACKED_BYTES = 10 * 1000**3
MAX_UPLOAD_BYTES = 500 * 1024**2
_DOCUMENT_NAMES = ("readme", "license", "licence", "citation", "thumbs.db", "desktop.ini")
_DOCUMENT_ENDINGS = (".md", ".pdf", ".html", ".doc", ".docx", ".png", ".jpg", ".names")


@dataclass(frozen=True)
class Source:
    """Bytes that can be read any number of times. The name is for messages only: never a path, never a clue."""

    name: str
    open: Callable[[], Any]
    limit: int = MAX_UNPACKED_BYTES

    @classmethod
    def of(cls, file: "Source | Path | str") -> "Source":
        return file if isinstance(file, Source) else cls(Path(file).name, partial(Path(file).open, "rb"))

    @classmethod
    def upload(cls, name: str, content: bytes, limit: int = MAX_UPLOAD_BYTES) -> "Source":
        return cls(name, partial(io.BytesIO, content), limit)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(size))

    def sha256(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def check_size(self, size: int) -> None:
        if size > self.limit:
            in_browser = f"{self.limit >> 20} MB, the limit in the browser. Use `idsenv import` or `idsenv predict`"
            raise UserError(
                f"It unpacks to more than {in_browser if self.limit < MAX_UNPACKED_BYTES else '10 GB, the limit'}."
            )


def unpack(source: Source) -> list[Source]:
    """The tables inside a zip or gzip file, or the file itself."""
    magic = source.head(4)
    if magic[:2] == b"\x1f\x8b":
        inner = Source(source.name, partial(_open_gzip, source), source.limit)
        with inner.open() as stream:  # gzip does not record sizes past 4 GB, so count, keeping nothing
            while stream.read(1 << 20):
                source.check_size(stream.tell())
        return [inner]
    with source.open() as stream:
        source.check_size(stream.seek(0, io.SEEK_END))
        if magic != b"PK\x03\x04":
            return [source]
        entries = zipfile.ZipFile(stream).infolist()
    source.check_size(sum(entry.file_size for entry in entries))
    if any(entry.flag_bits & 1 for entry in entries):
        raise UserError("The archive is protected by a password. Unpack it first.")
    if any(entry.filename == "xl/workbook.xml" for entry in entries):
        return [source]
    names = sorted(entry.filename for entry in entries if not entry.is_dir() and _may_be_a_table(entry.filename))
    if not names:
        raise UserError("The archive holds no data file.")
    return [Source(name, partial(_open_member, source, name), source.limit) for name in names]


@contextmanager
def blamed_on(source: Source) -> Iterator[None]:
    """Put the file's name on whatever goes wrong while it is read."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{source.name}: {error}", error.command_hint) from None
    except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, NotImplementedError) as error:
        raise UserError(f"{source.name}: The archive is truncated or damaged ({error}).") from None
    except OSError as error:
        raise UserError(f"{source.name}: It cannot be read ({error.strerror or error}).") from None


def _may_be_a_table(member: str) -> bool:
    path = PurePosixPath(member.lower())
    is_hidden = any(part.startswith((".", "__macosx")) and part != ".." for part in path.parts)
    return not (is_hidden or path.name.startswith(_DOCUMENT_NAMES) or path.suffix in _DOCUMENT_ENDINGS)


@contextmanager
def _open_gzip(source: Source) -> Iterator[gzip.GzipFile]:
    with source.open() as stream, gzip.open(stream) as inner:
        yield inner


@contextmanager
def _open_member(source: Source, name: str) -> Iterator[IO[bytes]]:
    with source.open() as stream, zipfile.ZipFile(stream) as archive, archive.open(name) as member:
        yield member
