"""Runs NFStream on one capture, as a process of its own: `python -m ... CAPTURE OUT SETTINGS`."""

import sys
from itertools import islice
from operator import attrgetter

import numpy as np
import pyarrow as pa

from idsenv.data.reading.meter import ADDRESSES, COLUMNS, NO_LIBRARY, Meter

_FLOWS_AT_ONCE = 10_000
_IP_BYTES = 1


def main(capture: str, out: str, settings: str) -> None:
    try:
        from nfstream import NFStreamer
    except (ImportError, OSError):
        sys.exit(NO_LIBRARY)
    flows = NFStreamer(
        source=[capture],  # a list is only ever taken as files, never as an interface
        n_dissections=0,
        statistical_analysis=True,
        accounting_mode=_IP_BYTES,
        n_meters=1,  # several would give the flows in an order that changes
        **Meter.model_validate_json(settings).model_dump(),
    )
    numbers = [name for name in COLUMNS if name not in ADDRESSES]
    schema = pa.schema((name, pa.string() if name in ADDRESSES else pa.float64()) for name in COLUMNS)
    read_numbers, stream = attrgetter(*numbers), iter(flows)
    with pa.ipc.new_file(out, schema) as writer:
        while batch := list(islice(stream, _FLOWS_AT_ONCE)):
            columns = dict(zip(numbers, np.array(list(map(read_numbers, batch)), dtype=float).T, strict=True))
            addresses = {name: list(map(attrgetter(name), batch)) for name in ADDRESSES}
            writer.write_batch(pa.RecordBatch.from_pydict(columns | addresses, schema))


if __name__ == "__main__":
    main(*sys.argv[1:])
