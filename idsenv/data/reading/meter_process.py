"""Runs NFStream on a file of headers, as a process of its own: `python -P -m ... HEADERS OUT SETTINGS ORIGIN`."""

import os
import sys
import threading
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from idsenv.data.reading.meter import ADDRESSES, CANNOT_WRITE, COLUMNS, NO_LIBRARY, START, Meter

_FLOWS_AT_ONCE = 10_000
_WIRE_BYTES = 0  # in a file of headers, a packet's length on the wire is its IP size
_FIGURES = [name for name in COLUMNS if name not in (START, *ADDRESSES)]
_SCHEMA = pa.schema((name, pa.string() if name in ADDRESSES else pa.float64()) for name in COLUMNS)


class _FlowWriter:
    """Stands where NFStream expects a queue to another process. Pickling a flow takes longer than metering it."""

    def __init__(self, file: pa.ipc.RecordBatchFileWriter, origin: int) -> None:
        self.file = file
        self.origin = origin
        self.flows: list[Any] = []

    def put(self, message: Any) -> None:
        """A message is a flow, a change of state, an error, or None at the end."""
        if hasattr(message, START):
            self.flows.append(message)
        elif hasattr(message, "message"):
            raise RuntimeError(message.message)
        if self.flows and (message is None or len(self.flows) == _FLOWS_AT_ONCE):
            self._write()

    def _write(self) -> None:
        figures = np.array(list(map(attrgetter(*_FIGURES), self.flows)), dtype=float)
        columns: dict[str, Any] = dict(zip(_FIGURES, figures.T, strict=True))
        for name in ADDRESSES:
            columns[name] = list(map(attrgetter(name), self.flows))
        # libpcap may read the seconds as signed, which matters if a capture's dates span more than 68 years.
        starts = np.array(list(map(attrgetter(START), self.flows)), np.uint64).view(np.int64) % (2**32 * 1000)
        columns[START] = (starts + self.origin * 1000).astype(float)
        self.file.write_batch(pa.RecordBatch.from_pydict(columns, _SCHEMA))
        self.flows = []


def find_npcap() -> None:
    """Npcap keeps wpcap.dll in a folder where Python does not look."""
    if sys.platform == "win32":
        folder = Path(os.environ["SYSTEMROOT"], "System32", "Npcap")
        if folder.is_dir():
            os.add_dll_directory(str(folder))


def main(headers: Path, out: Path, meter: Meter, origin: int) -> None:
    find_npcap()
    try:
        from nfstream.meter import meter_workflow
        from nfstream.utils import NFMode
    except ImportError, OSError:
        sys.exit(NO_LIBRARY)
    os.chdir(headers.parent)  # on Windows, libpcap cannot open a path with a letter outside the local code page
    start_signal = threading.Semaphore(0)
    try:
        with pa.ipc.new_file(str(out), _SCHEMA) as file:
            meter_workflow(
                source=headers.name,
                mode=NFMode.SINGLE_FILE,
                idle_timeout=meter.idle_timeout * 1000,
                active_timeout=meter.active_timeout * 1000,
                accounting_mode=_WIRE_BYTES,
                statistics=True,
                decode_tunnels=False,
                n_dissections=0,
                splt=0,
                udps=(),
                channel=_FlowWriter(file, origin),
                # One meter: several would give the flows in an order that changes.
                n_roots=1,
                root_idx=0,
                lock=start_signal,
                tracker=[SimpleNamespace() for _ in range(3)],
                # These are for listening on an interface, which never happens.
                snaplen=0,
                bpf_filter=None,
                promisc=False,
                group_id=0,
                system_visibility_mode=0,
                socket_buffer_size=0,
            )
    except OSError:
        sys.exit(CANNOT_WRITE)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Meter.model_validate_json(sys.argv[3]), int(sys.argv[4]))
