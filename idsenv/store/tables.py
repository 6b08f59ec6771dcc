"""The Parquet files that hold stored datasets' records."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from idsenv.data import Dataset
from idsenv.data.frames import LazyFrame
from idsenv.data.parquet import ParquetColumns, write_parquet
from idsenv.errors import StoreError, damaged_file
from idsenv.files import replacing_path
from idsenv.store.database import Database
from idsenv.store.stored_dataset import StoredDataset

PARTS = ("train", "test")


class Tables:
    def __init__(self, database: Database) -> None:
        self._db = database

    def open(self, stored: StoredDataset, part: str) -> LazyFrame:
        return self._columns(stored, part).frame()

    def write(self, dataset_id: str, dataset: Dataset) -> None:
        for part, frame in zip(PARTS, (dataset.train, dataset.test), strict=True):
            if frame is not None:
                with replacing_path(self._db.table_path(dataset_id, part)) as path:
                    write_parquet(frame, path)

    def repair(self, stored: StoredDataset, same_files: Dataset) -> None:
        """Write a damaged table again, if its files have been read into the same columns."""
        if [column.name for column in stored.summary.columns] != list(same_files.train.columns):
            return
        parts = PARTS if stored.origin.test_parts else ("train",)
        try:
            for part in parts:
                self._columns(stored, part).check()
        except StoreError:
            self.write(stored.id, same_files)

    def _columns(self, stored: StoredDataset, part: str) -> ParquetColumns:
        return ParquetColumns(self._db.table_path(stored.id, part), partial(self._explaining, stored, part))

    @contextmanager
    def _explaining(self, stored: StoredDataset, part: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except OSError, pa.ArrowException:
            advice = "Add the same files again to repair it. The scores and models of its runs are not affected."
            if stored.origin.synthetic:
                advice = "Delete the dataset on the Data page. The demo is then made again, and its runs work again."
            raise damaged_file(
                self._db.table_path(stored.id, part), f"the records of '{stored.name}'", advice
            ) from None
