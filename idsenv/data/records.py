"""Some rows of a table, with their classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from idsenv.data.frames import Frame, in_memory, in_memory_if_small, view
from idsenv.data.reading.table import Part


@dataclass(frozen=True)
class Records:
    """Some rows of a table, by number, with their classes and their labels' own names. `to_frame` gives them alone."""

    frame: Frame  # the whole table, which other parts of the split may share
    rows: np.ndarray
    classes: pd.Categorical
    names: pd.Categorical
    files: tuple[Part, ...]
    file_rows: np.ndarray | None = None  # where each row of the frame is in the files, if the frame is not just those

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Records: {len(self):,}. to_frame() gives them as a data frame>"

    def to_frame(self) -> pd.DataFrame:
        """These records alone, in the order of `Split.arrays`, with every column of their table and then `true_class`.

        That is the class which the record is scored against. The index is each record's position in its files, from 0.
        """
        table = in_memory(view(self.frame, self.rows)).set_axis(pd.Index(self.rows_in_files()))
        name = "true_class"
        while name in table:
            name += "_"
        return table.assign(**{name: self.classes.remove_unused_categories()})

    def codes(self, classes: list[str]) -> np.ndarray:
        return np.asarray(pd.Index(classes).get_indexer(self.classes.categories))[self.classes.codes]

    def where(self, keep: np.ndarray) -> Records:
        return replace(self, rows=self.rows[keep], classes=self.classes[keep], names=self.names[keep])

    def alone(self, columns: Sequence[str] | None = None) -> Records:
        """The same records with a table of their own, which is in memory if it is small."""
        frame = in_memory_if_small(view(self.frame, self.rows, columns))
        return replace(self, frame=frame, rows=np.arange(len(self)), file_rows=self.rows_in_files())

    def rows_in_files(self) -> np.ndarray:
        """Each record's position, from 0, in the files taken one after another."""
        return self.rows if self.file_rows is None else self.file_rows[self.rows]

    def places(self) -> pd.DataFrame:
        """Where the user finds each record: its file, and its number there, from 1."""
        starts, rows = np.cumsum([0, *(file.rows for file in self.files)]), self.rows_in_files()
        which = np.searchsorted(starts, rows, side="right") - 1
        names = [self.files[index].name for index in which]
        if any(file.sampled_from for file in self.files):  # a sample does not keep its records' numbers
            return pd.DataFrame({"file": names})
        return pd.DataFrame({"file": names, "record number": rows - starts[which] + 1})
