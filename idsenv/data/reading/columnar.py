"""Parquet and Feather. They pack so tightly that their size is counted before their cells are made."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from idsenv.data.reading.names import quoted
from idsenv.data.reading.raw import BLOCK_CELLS, RawBlock, RawBlocks, as_list_text, clean_names
from idsenv.data.reading.sources import Member, quick_to_seek

_BYTES_PER_CELL = 8


def parquet_blocks(member: Member, notes: list[str]) -> RawBlocks:
    with quick_to_seek(member).open() as stream:
        metadata = pq.read_metadata(stream)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        member.count(sum(max(chunk.num_values * _BYTES_PER_CELL, chunk.total_uncompressed_size) for chunk in chunks))
        # As dictionaries, so that a long text is held once however often it is repeated.
        texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 16)
        step = BLOCK_CELLS // max(metadata.num_columns, 1) + 1
        batches = (batch for group in range(metadata.num_row_groups) for batch in file.iter_batches(step, [group]))
        yield from _blocks(member, batches, metadata.num_rows, notes)


def feather_blocks(member: Member, notes: list[str]) -> RawBlocks:
    from pyarrow.dataset import IpcFileFormat  # slow to import

    with quick_to_seek(member).open() as stream:
        rows = IpcFileFormat().make_fragment(pa.PythonFile(stream, "r")).count_rows()
        file = pa.ipc.open_file(stream)
        member.count(rows * len(file.schema) * _BYTES_PER_CELL)
        step = BLOCK_CELLS // max(len(file.schema), 1) + 1
        whole = map(file.get_batch, range(file.num_record_batches))
        batches = (batch.slice(start, step) for batch in whole for start in range(0, batch.num_rows, step))
        yield from _blocks(member, batches, rows, notes)


def _blocks(member: Member, batches: Iterable[pa.RecordBatch], rows: int, notes: list[str]) -> RawBlocks:
    size = 0
    unreadable: dict[str, None] = {}
    for batch in batches:
        table = pa.Table.from_batches([batch])
        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        names = clean_names(table.column_names)
        columns = [column.combine_chunks() for column in table.columns]
        size += sum(map(_unpacked_size, columns))
        member.count(size)
        plain = {name: _plain(column) for name, column in zip(names, columns, strict=True)}
        unreadable |= {name: None for name, column in plain.items() if column is None}
        readable = [pa.nulls(len(table)) if column is None else column for column in plain.values()]
        yield RawBlock(pa.record_batch(readable, names=names), len(table) / rows)
    if unreadable:
        notes.append(f"{member.name}: {quoted(unreadable)} holds raw bytes or nested lists, and is read as empty.")


def _unpacked_size(column: pa.Array) -> int:
    if _is_list(column.type):
        return _unpacked_size(column.flatten())
    if pa.types.is_dictionary(column.type) and _is_text_or_bytes(column.type.value_type):
        return int(pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0)
    return int(column.nbytes)


def _plain(column: pa.Array) -> pa.Array | None:
    """A typed column as it would read from text. None if text has no such thing."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return column
    if pa.types.is_duration(kind):
        return column.cast(pa.int64())
    try:
        if pa.types.is_dictionary(kind) and len(column.dictionary) < len(column):
            return _printable(column.cast(pa.dictionary(pa.int32(), pa.string())))
        if _is_list(kind):
            return as_list_text(pc.binary_join(column.cast(pa.list_(pa.string())), ","))
        return _printable(column.cast(pa.string()))
    except pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError:
        return None


def _printable(column: pa.Array) -> pa.Array | None:
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    return None if pc.any(pc.match_substring(values, "\0")).as_py() else column


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _is_text_or_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
