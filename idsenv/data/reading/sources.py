"""Files, plain or packed, as streams of bytes, and the limit on what they unpack to."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from idsenv.data.reading.meter import Meter
from idsenv.data.reading.packets import is_capture
from idsenv.errors import UserError
from idsenv.files import ScratchFile

MAX_UNPACKED_BYTES = 10 * 1000**3
MAX_UPLOAD_BYTES = 500 * 1024**2
MAX_RATIO, _RATIO_FROM_BYTES = 1100, 200 * 1000**2  # gzip cannot pack more tightly, and real traffic is far from it
_MAX_DEPTH, _MAX_MEMBERS = 4, 10_000
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_OTHER_ARCHIVES = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR", b"\x28\xb5\x2f\xfd": "Zstandard"}
_DOCUMENT_NAMES = (
    "readme", "license", "licence", "citation", "thumbs.db", "desktop.ini", "_success", "device_info.", "data_summary.",
)  # fmt: skip
_DOCUMENT_ENDINGS = (".md", ".pdf", ".html", ".doc", ".docx", ".png", ".jpg", ".names")


@dataclass(frozen=True)
class Source:
    """Bytes that can be read any number of times. The name is never a path, and never tells the format."""

    name: str
    open: Callable[[], Any]
    limit: int = MAX_UNPACKED_BYTES
    folder: str = ""
    meter: Meter = field(default_factory=Meter)  # for any capture in it

    @classmethod
    def of(cls, file: File) -> Source:
        if isinstance(file, Source):
            return file
        path = Path(file)
        return cls(path.name, partial(path.open, "rb"), folder=path.absolute().parent.name)

    @classmethod
    def upload(cls, name: str, content: bytes, limit: int = MAX_UPLOAD_BYTES) -> Source:
        return cls(name, partial(io.BytesIO, content), limit)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(size))

    @cached_property
    def checksum(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @cached_property
    def length(self) -> int:
        with self.open() as stream:
            return int(stream.seek(0, io.SEEK_END))


File = Source | Path | str


@dataclass
class Budget:
    """What the files of one job unpack to, all together."""

    limit: int
    sizes: dict[tuple[int, str], int] = field(default_factory=dict)
    total: int = 0

    @classmethod
    def of(cls, files: Sequence[Source]) -> Budget:
        return cls(min(file.limit for file in files))

    def forget(self, given: Source, path: str) -> None:
        self.total -= self.sizes.pop((id(given), path))

    def count(self, given: Source, path: str, size: int) -> None:
        """Note that `path`, inside a file as it was given, unpacks to at least this size."""
        before = self.sizes.get((id(given), path), 0)
        self.sizes[id(given), path] = max(size, before)
        self.total += max(size - before, 0)
        if self.total > self.limit:
            limit = "10 GB, the limit"
            if self.limit < MAX_UNPACKED_BYTES:
                limit = f"{self.limit >> 20} MB, the limit in the browser. The command line takes larger files"
            subject = "It unpacks" if len(self.sizes) == 1 else "With the other files, it unpacks"
            raise UserError(f"{subject} to more than {limit}.")
        if size > max(_RATIO_FROM_BYTES, MAX_RATIO * given.length):
            raise UserError(f"It unpacks to more than {MAX_RATIO:,} times its size, which is the limit.")


@dataclass(frozen=True)
class Member:
    """One table's bytes, with the file that they came in."""

    source: Source
    size: int
    given: Source
    budget: Budget
    path: str = ""
    is_cut_short: bool = False

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def is_capture(self) -> bool:
        return is_capture(self.source.head(12))

    def count(self, size: int) -> None:
        self.budget.count(self.given, self.path, size)


def unpack(file: Source, budget: Budget | None = None) -> list[Member]:
    """The tables inside an archive, or the file itself. Archives may hold archives."""
    with blamed_on(file):
        return _tables(Member(file, file.length, file, budget or Budget(file.limit)), _MAX_DEPTH)


@contextmanager
def blamed_on(source: Source | Member) -> Iterator[None]:
    """Put the file's name on whatever goes wrong while it is read."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{source.name}: {error}", error.command_hint) from None
    except NotImplementedError:
        raise UserError(
            f"{source.name}: The archive uses a compression that is not read here. Unpack it first."
        ) from None
    except (zipfile.BadZipFile, gzip.BadGzipFile, tarfile.TarError, lzma.LZMAError, EOFError, zlib.error) as error:
        raise UserError(f"{source.name}: The archive is truncated or damaged ({error}).") from None
    except OSError as error:
        raise UserError(f"{source.name}: It cannot be read ({error.strerror or error}).") from None


def _tables(member: Member, depth: int) -> list[Member]:
    member.count(member.size)
    head = member.source.head(512)
    for magic, name in _OTHER_ARCHIVES.items():
        if head.startswith(magic):
            raise UserError(f"It is a {name} archive. Unpack it first, or use zip, tar, gzip, bzip2 or xz.")
    if opener := next((opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, head)), None):
        inner = [_decompressed(member, opener)]
    elif head.startswith(b"PK\x03\x04"):
        inner = _zip_members(member)
    elif head[257:262] == b"ustar" and b"\0" in head:
        inner = _tar_members(member)
    else:
        return [member]
    if inner == [member]:  # a workbook
        return inner
    if not inner:
        raise UserError("The archive holds no data file.")
    if not depth or len(member.budget.sizes) + len(inner) > _MAX_MEMBERS:
        raise UserError(f"An archive may hold {_MAX_MEMBERS:,} files, in archives up to {_MAX_DEPTH} deep.")
    for item in inner:  # before any is opened
        item.count(item.size)
    return [table for item in inner for table in _tables(item, depth - 1)]


def _decompressed(member: Member, opener: Callable[[IO[bytes]], Any]) -> Member:
    @contextmanager
    def open_inner() -> Iterator[IO[bytes]]:
        with member.source.open() as stream, opener(stream) as inner:
            yield inner

    with open_inner() as stream:  # these formats do not record their whole size, so count, keeping nothing
        unpacked = replace(member, source=replace(member.source, open=open_inner))
        try:
            while stream.read(1 << 20):
                member.count(stream.tell())
        except EOFError:
            if not unpacked.is_capture:
                raise
            return _as_far_as_it_goes(unpacked)
        return replace(unpacked, size=stream.tell())


def _as_far_as_it_goes(member: Member) -> Member:
    """A capture that was cut short while it was being packed still has whole packets."""
    copy = ScratchFile()
    with member.source.open() as stream, copy.path.open("wb") as file, suppress(EOFError):
        while piece := stream.read1(1 << 16):
            file.write(piece)
    return replace(
        member, source=replace(member.source, open=copy.open), size=copy.path.stat().st_size, is_cut_short=True
    )


def _zip_members(member: Member) -> list[Member]:
    @contextmanager
    def open_entry(entry: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        with source.open() as stream, zipfile.ZipFile(stream) as archive, archive.open(entry) as inner:
            yield inner

    source = quick_to_seek(member)
    with source.open() as stream:
        entries = zipfile.ZipFile(stream).infolist()
    if any(entry.flag_bits & 1 for entry in entries):
        raise UserError("The archive is protected by a password. Unpack it first.")
    if any(entry.filename == "xl/workbook.xml" for entry in entries):
        member.count(sum(entry.file_size for entry in entries))
        return [member]
    files = (entry for entry in entries if not entry.is_dir())
    return _entries(member, {entry.filename: (entry.file_size, partial(open_entry, entry)) for entry in files})


def _tar_members(member: Member) -> list[Member]:
    @contextmanager
    def open_entry(entry: tarfile.TarInfo) -> Iterator[IO[bytes] | None]:
        with source.open() as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            yield archive.extractfile(entry)

    source = quick_to_seek(member)
    with source.open() as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
        files = list(islice((entry for entry in archive if entry.isfile()), _MAX_MEMBERS + 1))
    return _entries(member, {entry.name: (entry.size, partial(open_entry, entry)) for entry in files})


def _entries(archive: Member, entries: dict[str, tuple[int, Callable[[], Any]]]) -> list[Member]:
    if len(entries) > _MAX_MEMBERS:
        raise UserError(f"An archive may hold {_MAX_MEMBERS:,} files.")
    archive.budget.forget(archive.given, archive.path)  # its entries count in its place
    members = []
    for name in sorted(filter(may_be_a_table, entries)):
        size, opener = entries[name]
        folder = PurePosixPath(name).parent.name or archive.name.rpartition("/")[2].partition(".")[0]
        source = Source(name.removeprefix("./"), opener, archive.source.limit, folder)
        members.append(replace(archive, source=source, size=size, path=f"{archive.path}/{name}"))
    return members


def quick_to_seek(member: Member) -> Source:
    """A packed stream is unpacked from its start for every seek, so what needs many seeks is copied out once."""
    if member.source is member.given:
        return member.source
    copy = ScratchFile()
    with member.source.open() as stream, copy.path.open("wb") as file:
        shutil.copyfileobj(stream, file, 1 << 20)
    return replace(member.source, open=copy.open)


def may_be_a_table(member: str) -> bool:
    path = PurePosixPath(member.lower())
    is_hidden = any(part.startswith((".", "__macosx")) and part != ".." for part in path.parts)
    return not (is_hidden or path.name.startswith(_DOCUMENT_NAMES) or path.suffix in _DOCUMENT_ENDINGS)
