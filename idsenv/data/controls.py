"""For each known layout: the columns that the sender of a flow can raise, and the columns that follow from them.

Standard deviations are left as they are, since they depend on each packet.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from idsenv.data.formulas import Formula, at_least, at_most, between, in_proportion, ratio, total
from idsenv.data.reading.flow_tools import FLOW_TOOLS, FlowTool, closest_flow_tool, flow_tool_of
from idsenv.data.reading.names import is_cic, is_python_port, match_names

# These stand for the column that has this role in `FLOW_TOOLS`, however a tool names it.
DURATION, PACKETS, BYTES = "<duration>", "<src_packets>", "<src_bytes>"
REPLY_PACKETS, REPLY_BYTES = "<dst_packets>", "<dst_bytes>"
ALL_PACKETS, ALL_BYTES = [PACKETS, REPLY_PACKETS], [BYTES, REPLY_BYTES]


@dataclass(frozen=True)
class Controls:
    usual: tuple[str, ...] = (DURATION, PACKETS, BYTES)  # waiting, and sending more
    others: tuple[str, ...] = ()  # which a sender could plausibly raise too
    formulas: tuple[Formula, ...] = ()  # each comes after those of its sources. A file need not have them all
    unset_is_zero: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [*self.usual, *self.others, *(name for formula in self.formulas for name in formula.names)]

    def spelled_as(self, names: list[str], roles: dict[str, str]) -> Controls:
        """Only what a file with these columns has, under its own names."""
        found = match_names(self.names, names) | {f"<{role}>": name for role, name in roles.items()}
        formulas = [formula.renamed(found) for formula in self.formulas if found.keys() >= set(formula.names)]

        def present(columns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(found[name] for name in columns if name in found)

        return Controls(
            present(self.usual),
            present(self.others),
            tuple(formula for formula in formulas if formula.column not in formula.sources),  # a copy that it lacks
            present(self.unset_is_zero),
        )


def _sending_time(column: str, times: float = 1) -> Formula:
    """From the sender's first packet to its last. It makes a flow longer by sending its last packet later."""
    return Formula(column, (DURATION, PACKETS), lambda duration, packets: times * duration * (packets > 1))


def _argus_rate(column: str, *packets: str) -> Formula:
    """Argus leaves the first packet out of its rates."""
    return Formula(column, (DURATION, *packets), lambda duration, *counts: np.maximum(sum(counts) - 1, 0) / duration)


def _argus_load(column: str, size: str, packets: str) -> Formula:
    return Formula(column, (size, packets, DURATION), lambda size, count, time: 8 * size * (1 - 1 / count) / time)


def _cicflowmeter(is_java: bool) -> Controls:
    per_second = 1e6 if is_java else 1
    twice = 1 if is_java else 0  # the packets that it counts twice in a flow's mean length: the first one
    return Controls(
        others=("Init_Win_bytes_forward", "Fwd Header Length"),
        formulas=(
            ratio("Flow Bytes/s", ALL_BYTES, [DURATION], per_second),
            ratio("Flow Packets/s", ALL_PACKETS, [DURATION], per_second),
            ratio("Fwd Packets/s", [PACKETS], [DURATION], per_second),
            ratio("Bwd Packets/s", [REPLY_PACKETS], [DURATION], per_second),
            *between(
                ratio("Fwd Packet Length Mean", [BYTES], [PACKETS]), "Fwd Packet Length Min", "Fwd Packet Length Max"
            ),
            ratio("Avg Fwd Segment Size", [BYTES], [PACKETS]),
            *between(
                ratio("Packet Length Mean", ALL_BYTES, ALL_PACKETS, less=-twice),
                "Min Packet Length",
                "Max Packet Length",
            ),
            at_most("Min Packet Length", "Fwd Packet Length Min"),
            at_least("Max Packet Length", "Fwd Packet Length Max"),
            Formula(
                "Average Packet Size",
                ("Packet Length Mean", *ALL_PACKETS),
                lambda mean, sent, replies: mean * (1 + twice / (sent + replies)),
            ),
            *between(ratio("Flow IAT Mean", [DURATION], ALL_PACKETS, less=1), "Flow IAT Min", "Flow IAT Max"),
            _sending_time("Fwd IAT Total"),
            *between(ratio("Fwd IAT Mean", ["Fwd IAT Total"], [PACKETS], less=1), "Fwd IAT Min", "Fwd IAT Max"),
            in_proportion("Fwd Header Length", PACKETS),
            total("Fwd Header Length.1", "Fwd Header Length"),
            in_proportion("Subflow Fwd Packets", PACKETS),
            in_proportion("Subflow Fwd Bytes", BYTES),
            Formula("Down/Up Ratio", (REPLY_PACKETS, PACKETS), np.floor_divide if is_java else np.divide),
        ),
    )


_ARGUS = Controls(
    others=("sjit", "sloss", "ct_src_ltm", "ct_srv_src"),  # uneven timing, packets sent again, and more connections
    formulas=(
        total("<packets>", PACKETS),
        total("<bytes>", BYTES),
        _argus_rate("rate", *ALL_PACKETS),
        _argus_rate("srate", PACKETS),
        _argus_load("sload", BYTES, PACKETS),
        _argus_load("dload", REPLY_BYTES, REPLY_PACKETS),
        *(ratio(name, [BYTES], [PACKETS]) for name in ("smean", "smeansz")),
        *(ratio(name, [DURATION], [PACKETS], 1000, less=1) for name in ("sinpkt", "Sintpkt")),
    ),
)
_NFSTREAM = Controls(
    others=("src2dst_psh_packets", "src2dst_ack_packets"),
    formulas=(
        total("bidirectional_packets", PACKETS),
        total("bidirectional_bytes", BYTES),
        *(total(f"bidirectional_{flag}_packets", f"src2dst_{flag}_packets") for flag in ("psh", "ack")),
        _sending_time("src2dst_duration_ms"),
        *(
            formula
            for way in ("src2dst", "bidirectional")
            for mean, of in (
                (ratio(f"{way}_mean_ps", [f"{way}_bytes"], [f"{way}_packets"]), "ps"),
                (ratio(f"{way}_mean_piat_ms", [f"{way}_duration_ms"], [f"{way}_packets"], less=1), "piat_ms"),
            )
            for formula in between(mean, f"{way}_min_{of}", f"{way}_max_{of}")
        ),
        at_most("bidirectional_min_ps", "src2dst_min_ps"),
        at_least("bidirectional_max_ps", "src2dst_max_ps"),
    ),
)
_ZEEK_FLOWMETER = Controls(
    others=("fwd_init_window_size", "fwd_last_window_size", "fwd_header_size_tot"),
    formulas=(
        ratio("fwd_pkts_per_sec", [PACKETS], [DURATION]),
        ratio("bwd_pkts_per_sec", [REPLY_PACKETS], [DURATION]),
        ratio("flow_pkts_per_sec", ALL_PACKETS, [DURATION]),
        ratio("payload_bytes_per_second", ALL_BYTES, [DURATION]),
        ratio("down_up_ratio", [REPLY_PACKETS], [PACKETS]),
        in_proportion("fwd_header_size_tot", PACKETS),
        in_proportion("fwd_subflow_pkts", PACKETS),
        in_proportion("fwd_subflow_bytes", BYTES),
        total("flow_pkts_payload.tot", BYTES),
        _sending_time("fwd_iat.tot", 1e6),
        Formula("flow_iat.tot", (DURATION,), lambda seconds: 1e6 * seconds),
        *(
            formula
            for way, packets in (("fwd", [PACKETS]), ("flow", ALL_PACKETS))
            for name, less in ((f"{way}_pkts_payload", 0), (f"{way}_iat", 1))
            for formula in between(
                ratio(f"{name}.avg", [f"{name}.tot"], packets, 1, less), f"{name}.min", f"{name}.max"
            )
        ),
        at_most("flow_pkts_payload.min", "fwd_pkts_payload.min"),
        at_least("flow_pkts_payload.max", "fwd_pkts_payload.max"),
    ),
)

# Known by three of their columns, since other columns may have been left out.
_BY_MARKS = {
    ("dst_bytes", "dst_host_srv_count", "srv_count"): Controls(
        ("duration", "src_bytes"), ("count", "srv_count")
    ),  # KDD
    ("Source bytes", "Destination bytes", "Dst host count"): Controls(
        ("Duration", "Source bytes"), ("Count",)
    ),  # Kyoto
    ("bytes_received", "recent_connections", "ports_tried"): Controls(  # the demo
        ("seconds", "bytes_sent", "packets_sent"), ("recent_connections", "ports_tried")
    ),
}
# Any other flow tool has the usual three columns, and none that follows from them.
_BY_TOOL = {
    "Argus": _ARGUS,
    "UNSW-NB15": _ARGUS,
    "NFStream": _NFSTREAM,
    "Zeek FlowMeter": _ZEEK_FLOWMETER,
    "Zeek": Controls(formulas=(total("orig_bytes", BYTES),), unset_is_zero=(DURATION, "orig_bytes")),
    "TON_IoT": Controls(formulas=(total("src_bytes", BYTES),), unset_is_zero=(DURATION,)),
    "Suricata": Controls(("flow.age", PACKETS, BYTES)),
    "Suricata netflow": Controls(("netflow.age", PACKETS, BYTES)),
    "NetFlow": Controls(others=("TCP_WIN_MAX_IN", "RETRANSMITTED_IN_PKTS"), formulas=(total("DURATION_IN", DURATION),)),
}


def controls_of(names: Iterable[str]) -> Controls:
    """For a table with these columns, under its own names. Nothing for an unknown one."""
    names = list(names)
    for marks, controls in _BY_MARKS.items():
        if len(match_names(marks, names)) == len(marks):
            return controls.spelled_as(names, {})
    if is_cic(names):
        [meter] = (tool for tool in FLOW_TOOLS if tool.name == "CICFlowMeter")
        return _cicflowmeter(not is_python_port(names)).spelled_as(names, meter.find(names))
    if tool := _tool_of(names):
        return _BY_TOOL.get(tool.name, Controls()).spelled_as(names, tool.find(names))
    return Controls(usual=())


def _tool_of(names: list[str]) -> FlowTool | None:
    """A table may have lost some of its tool's columns. But plain `packets` and `bytes` could count both sides."""
    if tool := flow_tool_of(names):
        return tool
    tool = closest_flow_tool(names)
    return tool if tool and tool.find(names).get("src_bytes", "bytes").lower() != "bytes" else None
