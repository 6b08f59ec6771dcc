"""A walk over a pcap or pcapng file's headers, for what NFStream does not say: how many packets, and of what link."""

import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from idsenv.errors import UserError

MAGIC = rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x4d\x3c\xb2\xa1|\xa1\xb2\x3c\x4d|\n\r\r\n.{4}(\x4d\x3c|\x1a\x2b)"
_COOKED, _COOKED_2 = 113, 276
# BSD loopback, Ethernet, PPP, raw IP, Cisco HDLC, Linux cooked, and Wi-Fi with radiotap.
_LINK_TYPES = {0, 1, 9, 50, 12, 101, 228, 229, 104, _COOKED, _COOKED_2, 127}
_LONGEST_PACKET = 1 << 18
_INTERFACE_BLOCK, _PACKET_OFFSETS = 1, {2: 28, 3: 12, 6: 28}


@dataclass
class Survey:
    packets: int = 0
    whole_bytes: int = 0  # up to the end of the last whole packet
    link_types: set[int] = field(default_factory=set)
    snap_lengths: set[int] = field(default_factory=set)

    @property
    def needs_mending(self) -> bool:
        return _COOKED_2 in self.link_types or len(self.snap_lengths) > 1


def is_capture(head: bytes) -> bool:
    return bool(re.match(MAGIC, head, re.DOTALL))


def survey(content: mmap.mmap, mend: bool = False) -> Survey:
    """With `mend`, it also changes in place what NFStream cannot read: Linux cooked v2, and unequal snap lengths."""
    found = Survey()
    for start in (_pcapng if content[:1] == b"\n" else _pcap)(content, found, mend):
        found.packets += 1
        if mend and _COOKED_2 in found.link_types and start + 20 <= len(content):
            # Version 2's 20 bytes become version 1's 16, and an empty VLAN tag.
            content[start + 14 : start + 20] = b"\x81\0\0\0" + content[start : start + 2]
    if unknown := found.link_types - _LINK_TYPES:
        raise UserError(
            f"Its link type is number {min(unknown)}, which the flow meter does not read. It reads Ethernet, Linux "
            "cooked, raw IP, loopback, PPP and unencrypted Wi-Fi."
        )
    if len(found.link_types) > 1:
        raise UserError(
            "It mixes interfaces of different link types. Save each interface's packets in a file of its own."
        )
    return found


def _pcap(content: mmap.mmap, found: Survey, mend: bool) -> Iterator[int]:
    """Gives where each packet's bytes start."""
    order, size, position = ">" if content[0] == 0xA1 else "<", len(content), 24
    if size < position:
        return
    _note_link(content, found, mend, f"{order}I", 20)
    read_length = struct.Struct(f"{order}I").unpack_from
    while position + 16 <= size:
        [length] = read_length(content, position + 8)
        if length > _LONGEST_PACKET or position + 16 + length > size:
            break
        yield position + 16
        position += 16 + length
    found.whole_bytes = position


def _pcapng(content: mmap.mmap, found: Survey, mend: bool) -> Iterator[int]:
    order, size, position = ">" if content[8] == 0x1A else "<", len(content), 0
    read_header = struct.Struct(f"{order}II").unpack_from
    while position + 12 <= size:
        kind, length = read_header(content, position)
        if length < 12 or length % 4 or position + length > size:
            break
        if kind in _PACKET_OFFSETS:
            yield position + _PACKET_OFFSETS[kind]
        elif kind == _INTERFACE_BLOCK and length >= 20:
            _note_link(content, found, mend, f"{order}H", position + 8)
            found.snap_lengths.add(read_header(content, position + 8)[1])
            if mend:
                struct.pack_into(f"{order}I", content, position + 12, _LONGEST_PACKET)
        position += length
    found.whole_bytes = position


def _note_link(content: mmap.mmap, found: Survey, mend: bool, form: str, position: int) -> None:
    link_type = struct.unpack_from(form, content, position)[0] & 0xFFFF
    found.link_types.add(link_type)
    if mend and link_type == _COOKED_2:
        struct.pack_into(form, content, position, _COOKED)
