"""For each known layout: the columns that the sender of a flow can raise, and the columns that follow from them."""

from collections.abc import Iterable
from dataclasses import dataclass

from idsenv.data.formulas import Formula
from idsenv.data.reading.names import match_names


@dataclass(frozen=True)
class Controls:
    usual: tuple[str, ...] = ()  # the duration, and what the sender sent
    others: tuple[str, ...] = ()  # which it could plausibly raise too
    formulas: tuple[Formula, ...] = ()  # in an order in which each comes after its sources
    unset_is_zero: tuple[str, ...] = ()


_LAYOUTS = (
    Controls(("duration", "src_bytes"), ("count", "srv_count")),
    Controls(("dur", "spkts", "sbytes"), ("sttl", "sjit")),
    Controls(("Flow Duration", "Total Fwd Packets", "Total Length of Fwd Packets"), ("Init_Win_bytes_forward",)),
    Controls(("seconds", "bytes_sent", "packets_sent"), ("recent_connections", "ports_tried")),
)


def controls_of(names: Iterable[str]) -> Controls:
    names = list(names)
    for layout in _LAYOUTS:
        if len(found := match_names(layout.usual, names)) == len(layout.usual):
            return Controls(tuple(found.values()), tuple(match_names(layout.others, names).values()))
    return Controls()
