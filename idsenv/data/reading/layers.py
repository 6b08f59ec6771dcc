"""Brings one frame to its innermost IP packet, or says why it has none.

A layer is a function. It takes bytes that begin with its own header, and gives the next layer and the rest.
"""

import struct
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

ICMP, TCP, UDP, ICMP_6 = 1, 6, 17, 58
IPV4_TYPE, IPV6_TYPE, VLAN_TYPES = 0x0800, 0x86DD, (0x8100, 0x88A8, 0x9100, 0x9200)
ETHERNET_LINK, RAW_LINK, COOKED_LINK, COOKED_2_LINK = 1, 101, 113, 276
RAW_LINKS, LOOPBACK_LINKS = (12, 14, RAW_LINK, 228, 229), (0, 108)
IP_FAMILIES = (2, 10, 23, 24, 28, 30)  # in a loopback header: IPv4, and each system's number for IPv6
TRANSPORT_BYTES = 20  # what is kept after the IP header: a TCP header without options
_IP_IN_IP, _GRE, _AUTHENTICATION = (4, 41), 47, 51
_FRAGMENT_HEADER, _NO_NEXT_HEADER = 44, 59
_IPV6_EXTENSIONS = (0, 43, _FRAGMENT_HEADER, 60, 135)
_TEREDO_PREFIXES = (b"\x20\x01\0\0", b"\xfe\x80\0\0")  # its own addresses, and link-local ones
_MOST_LAYERS = 64


class Reason(StrEnum):
    """Why a packet is in no flow."""

    ARP = "ARP"
    NOT_IP = "not IP"
    UNKNOWN = "not IP, or in a wrapping that is not read"
    FRAGMENT = "later fragments, which have no ports"
    EMPTY = "IPv6 with no next header"
    WIFI_CONTROL = "Wi-Fi frames without data, such as beacons"
    WIFI_ENCRYPTED = "encrypted Wi-Fi"
    WIFI_DAMAGED = "Wi-Fi frames with a bad checksum"
    WIFI_JOINED = "Wi-Fi frames that join several packets (A-MSDU)"
    CUT = "cut too short by the snap length"
    MALFORMED = "malformed"


# After any other failure, what looked like a tunnel is taken for an ordinary packet.
_PROOF_OF_A_TUNNEL = (Reason.ARP, Reason.NOT_IP, Reason.FRAGMENT, Reason.EMPTY, Reason.CUT)


class IpPacket(NamedTuple):
    header: bytes  # the fixed 20 or 40 bytes
    protocol: int
    size: int  # as it was sent, from the IP header on
    payload: bytes  # as much as was captured


class _NoFlowError(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


type Step = tuple[PacketLayer, bytes]
type PacketLayer = Callable[[bytes], Step]


def innermost(link_type: int, frame: bytes, sent: int) -> IpPacket | Reason:
    """`sent` is the frame's length on the wire, which is more than `frame` holds if a snap length cut it."""
    missing = max(sent - len(frame), 0)
    layer, data = LINKS[link_type], frame
    outer: IpPacket | None = None
    reason = Reason.MALFORMED
    try:
        for _ in range(_MOST_LAYERS):
            if layer is not _ip:
                layer, data = layer(data)
                continue
            packet = _read_ip(data, missing)
            tunnel = _tunnel_in(packet)
            if tunnel is None:
                return packet
            outer = None if packet.protocol in _IP_IN_IP else packet
            layer, data = tunnel
    except _NoFlowError as error:
        reason = error.reason
    except IndexError, struct.error:  # the bytes ended inside a header
        reason = Reason.CUT if missing else Reason.MALFORMED
    if outer is None or reason in _PROOF_OF_A_TUNNEL:
        return reason
    return outer


def _number(data: bytes, position: int) -> int:
    """Two bytes in network order."""
    return data[position] << 8 | data[position + 1]


def _require(is_true: object, reason: Reason = Reason.MALFORMED) -> None:
    if not is_true:
        raise _NoFlowError(reason)


# IP


def _ip(data: bytes) -> Step:
    """Where the wrappings end. `innermost` reads on from here."""
    return _ip, data


def _read_ip(data: bytes, missing: int) -> IpPacket:
    version = data[0] >> 4
    _require(version in (4, 6))
    read = _read_ipv4 if version == 4 else _read_ipv6
    packet, payload_size, is_first_fragment = read(data, len(data) + missing)
    if packet.protocol == _AUTHENTICATION:  # IPsec's AH signs what follows, and does not encrypt it
        protocol, size = packet.payload[0], (packet.payload[1] + 2) * 4
        packet = packet._replace(protocol=protocol, payload=packet.payload[size:])
        payload_size -= size
    _require(payload_size >= 0)
    if packet.protocol in (TCP, UDP):
        # The meter needs the ports, and TCP's flags. A first fragment may end before the flags.
        whole_header, needed = (20, 14) if packet.protocol == TCP else (8, 4)
        _require(payload_size >= (4 if is_first_fragment else whole_header))
        _require(len(packet.payload) >= min(needed, payload_size), Reason.CUT if missing else Reason.MALFORMED)
    return packet


def _read_ipv4(data: bytes, sent: int) -> tuple[IpPacket, int, bool]:
    first, size, fragment, protocol = struct.unpack_from("!BxH2xHxB10x", data)
    start = (first & 0x0F) * 4
    _require(start >= 20)
    _require(not fragment & 0x1FFF, Reason.FRAGMENT)
    size = size or sent  # with segmentation offload, the network card fills in the length after the capture
    return IpPacket(data[:20], protocol, size, data[start:size]), size - start, bool(fragment & 0x2000)


def _read_ipv6(data: bytes, sent: int) -> tuple[IpPacket, int, bool]:
    length, protocol = struct.unpack_from("!4xHB33x", data)
    size = 40 + length if length else sent
    start, is_first_fragment = 40, False
    while protocol in _IPV6_EXTENSIONS:
        if protocol == _FRAGMENT_HEADER:
            _require(not _number(data, start + 2) >> 3, Reason.FRAGMENT)
            is_first_fragment, extension_size = True, 8
        else:
            extension_size = (data[start + 1] + 1) * 8
        protocol = data[start]
        start += extension_size
    _require(protocol != _NO_NEXT_HEADER, Reason.EMPTY)
    return IpPacket(data[:40], protocol, size, data[start:size]), size - start, is_first_fragment


# Tunnels


def _tunnel_in(packet: IpPacket) -> Step | None:
    """What the packet carries, if its payload begins with a valid tunnel header. A port alone proves nothing."""
    data = packet.payload
    if packet.protocol in _IP_IN_IP:
        return _ip, data
    candidates: list[Step] = []
    if packet.protocol == _GRE:
        candidates = [(_gre, data)]
    elif packet.protocol == UDP:
        ports = _number(data, 2), _number(data, 0)
        candidates = [(UDP_TUNNELS[port], data[8:]) for port in ports if port in UDP_TUNNELS]
    for layer, content in candidates:
        try:
            return layer(content)
        except _NoFlowError, IndexError, struct.error:
            continue
    return None


def _gre(data: bytes) -> Step:
    flags, kind = struct.unpack_from("!HH", data)
    version, has_sequence = flags & 7, flags & 0x1000
    _require(version <= 1 and not flags & 0x4000)
    optional_fields = flags & 0xB080  # checksum, key, sequence and acknowledgement
    rest = data[4 + 4 * optional_fields.bit_count() :]
    if kind == 0x88BE:  # ERSPAN II has a header and a sequence number. ERSPAN I has neither
        return _ethernet, rest[8:] if has_sequence else rest
    if kind == 0x22EB:
        return _erspan_3, rest
    return _by_ether_type(kind, rest)


def _erspan_3(data: bytes) -> Step:
    flags = _number(data, 10)
    has_subheader, holds_ip = flags & 1, flags >> 10 & 0x1F == 2
    return _ip if holds_ip else _ethernet, data[20 if has_subheader else 12 :]


def _vxlan(data: bytes) -> Step:
    _require(data[0] & 0x7F == 0x08 and data[7] == 0)
    return _ethernet, data[8:]


def _vxlan_gpe(data: bytes) -> Step:
    if not data[0] & 0x04:  # it names no protocol
        return _vxlan(data)
    _require(data[0] & 0xF8 == 0x08 and data[3] in (1, 2, 3))
    return _ethernet if data[3] == 3 else _ip, data[8:]


def _geneve(data: bytes) -> Step:
    version, option_words = data[0] >> 6, data[0] & 0x3F
    _require(version == 0 and data[7] == 0)
    return _by_ether_type(_number(data, 2), data[8 + 4 * option_words :])


def _gtp(data: bytes) -> Step:
    flags = data[0]
    _require(flags >> 5 == 1 and data[1] == 0xFF)  # version 1, with a user's packet
    start = 12 if flags & 0x07 else 8
    while flags & 0x04 and data[start - 1]:  # each header ends in the type of the next
        _require(data[start])
        start += 4 * data[start]
    return _ip, data[start:]


def _teredo(data: bytes) -> Step:
    if _number(data, 0) == 1:  # authentication, with two fields whose lengths it gives
        data = data[13 + data[2] + data[3] :]
    if _number(data, 0) == 0:  # the sender's outside address
        data = data[8:]
    has_its_address = any(data[start:].startswith(_TEREDO_PREFIXES) for start in (8, 24))
    _require(data[0] >> 4 == 6 and has_its_address)
    return _ip, data


def _l2tp(data: bytes) -> Step:
    flags = _number(data, 0)
    _require(flags & 0xB4FF == 2)  # version 2, with data
    has_length, has_sequence, has_offset = flags & 0x4000, flags & 0x0800, flags & 0x0200
    start = 6 + (2 if has_length else 0) + (4 if has_sequence else 0)
    if has_offset:
        start += 2 + _number(data, start)
    return _ppp, data[start:]


def _tzsp(data: bytes) -> Step:
    version, kind, link = struct.unpack_from("!BBH", data)
    _require(version == 1 and kind <= 1 and link in (1, 18))
    padding_tag, end_tag, start = 0, 1, 4
    while data[start] != end_tag:
        start += 1 if data[start] == padding_tag else 2 + data[start + 1]
    return _ethernet if link == 1 else _wifi, data[start + 1 :]


def _capwap(data: bytes) -> Step:
    start, holds_wifi, is_keep_alive = (data[1] >> 3) * 4, data[2] & 1, data[3] & 0x08
    _require(data[0] == 0 and start >= 8 and not is_keep_alive and not _number(data, 6) >> 3)
    rest = data[start:]
    if not holds_wifi:
        return _ethernet, rest
    if rest[0] & 0x0F != 0x08 and rest[1] & 0x0F == 0x08:  # Cisco swaps the first two bytes
        rest = rest[1::-1] + rest[2:]
    return _wifi, rest


# Links


def _by_ether_type(kind: int, data: bytes) -> Step:
    if kind in _ETHER_TYPES:
        return _ETHER_TYPES[kind], data
    raise _NoFlowError(_OTHER_ETHER_TYPES.get(kind, Reason.UNKNOWN))


def _type_at(position: int, header_size: int) -> PacketLayer:
    """A header of fixed size that names the next layer by an EtherType."""

    def layer(data: bytes) -> Step:
        kind, rest = _number(data, position), data[header_size:]
        is_a_length = kind <= 1500  # as in IEEE 802.3
        return (_llc, rest) if is_a_length else _by_ether_type(kind, rest)

    return layer


def _skip(header_size: int, then: PacketLayer) -> PacketLayer:
    return lambda data: (then, data[header_size:])


_ethernet = _type_at(12, 14)


def _llc(data: bytes) -> Step:
    service = _number(data, 0)
    _require(service not in (0x4242, 0xE0E0, 0xF0F0, 0xFEFE), Reason.NOT_IP)  # spanning tree, IPX, NetBIOS, IS-IS
    _require(service == 0xAAAA, Reason.UNKNOWN)
    maker, kind = struct.unpack_from("!3x3sH", data)
    _require(maker in (b"\0\0\0", b"\0\0\xf8"), Reason.NOT_IP)  # a maker's own protocol, such as Cisco's CDP
    return _by_ether_type(kind, data[8:])


def _mpls(data: bytes) -> Step:
    is_last_label, rest = data[2] & 1, data[4:]
    if not is_last_label:
        return _mpls, rest
    # No label says what follows. An Ethernet address can begin as IP does, so IP's length must fit too.
    version = rest[0] >> 4
    if version in (4, 6):
        size = _number(rest, 2) if version == 4 else 40 + _number(rest, 4)
        if size == len(rest) or not _is_ethernet_with_ip(rest):
            return _ip, rest
    has_control_word = version == 0 and not _is_ethernet_with_ip(rest)
    return _ethernet, rest[4:] if has_control_word else rest


def _is_ethernet_with_ip(data: bytes) -> bool:
    start = 12
    while int.from_bytes(data[start : start + 2]) in VLAN_TYPES:
        start += 4
    return data[start : start + 3].hex().startswith(("08004", "86dd6"))


def _ppp(data: bytes) -> Step:
    if data[0] in (0x0F, 0x8F) and data[1] == 0:  # Cisco's HDLC shares PPP's link types
        return _by_ether_type(_number(data, 2), data[4:])
    data = data.removeprefix(b"\xff\x03")
    is_compressed = data[0] & 1
    protocol, rest = (data[0], data[1:]) if is_compressed else (_number(data, 0), data[2:])
    if protocol in (0x21, 0x57, IPV4_TYPE, IPV6_TYPE):
        return _ip, rest
    if protocol in (0x0281, 0x0283):
        return _mpls, rest
    is_control = protocol in (0x8021, 0x8057, 0x80FD, 0xC021, 0xC023, 0xC223)
    raise _NoFlowError(Reason.NOT_IP if is_control else Reason.UNKNOWN)


def _loopback(data: bytes) -> Step:
    family = data[0] | data[3]  # in the byte order of the computer that captured it
    _require(family in IP_FAMILIES, Reason.NOT_IP)
    return _ip, data[4:]


def _radiotap(data: bytes) -> Step:
    size, present = struct.unpack_from("<2xHI", data)
    position = 8
    while data[position - 1] & 0x80:  # another word of present fields follows
        position += 4
    if present & 1:  # a timer of eight bytes, aligned
        position += -position % 8 + 8
    flags = data[position] if present & 2 else 0
    _require(not flags & 0x40, Reason.WIFI_DAMAGED)
    return _wifi(data[size:], is_padded=bool(flags & 0x20))


def _wifi(data: bytes, is_padded: bool = False) -> Step:
    kind, flags = data[0], data[1]
    _require(kind & 0x4F == 0x08, Reason.WIFI_CONTROL)
    _require(not flags & 0x40, Reason.WIFI_ENCRYPTED)
    _require(not data[22] & 0x0F, Reason.FRAGMENT)
    has_four_addresses, has_qos, is_joined = flags & 3 == 3, kind & 0x80, False
    start = 30 if has_four_addresses else 24
    if has_qos:
        is_joined, has_ht_control = bool(data[start] & 0x80), flags & 0x80
        start += 6 if has_ht_control else 2
    if is_padded:
        start += -start % 4
    if is_joined:
        after_the_first = start + 14 + _number(data, start + 12)
        _require(len(data) < after_the_first + 14, Reason.WIFI_JOINED)
        start += 14
    return _llc, data[start:]


def _ppi(data: bytes) -> Step:
    size, link_type = struct.unpack_from("<2xHI", data)
    _require(link_type in LINKS, Reason.UNKNOWN)
    return LINKS[link_type], data[size:]


UDP_TUNNELS: dict[int, PacketLayer] = {
    1701: _l2tp,
    2152: _gtp,
    3544: _teredo,
    4754: _gre,
    4789: _vxlan,
    4790: _vxlan_gpe,
    5247: _capwap,
    6081: _geneve,
    8472: _vxlan,  # Linux's own port
    37008: _tzsp,
}
_ETHER_TYPES: dict[int, PacketLayer] = {
    IPV4_TYPE: _ip,
    IPV6_TYPE: _ip,
    **dict.fromkeys(VLAN_TYPES, _type_at(2, 4)),
    0x6558: _ethernet,  # bridged through a tunnel
    0x880B: _ppp,
    0x8847: _mpls,
    0x8848: _mpls,
    0x8864: _skip(6, _ppp),  # PPPoE
    0x88E7: _skip(4, _ethernet),  # provider backbone bridging
    0x8903: _skip(2, _ethernet),  # FabricPath
    0x8909: _type_at(6, 8),  # Cisco metadata
    0x8926: _type_at(4, 6),  # VN-Tag
}
_OTHER_ETHER_TYPES = {
    **dict.fromkeys([0x0806, 0x8035], Reason.ARP),
    # Link aggregation, PPPoE discovery, 802.1X, LLDP, PTP and loop detection.
    **dict.fromkeys([0x8809, 0x8863, 0x888E, 0x88CC, 0x88F7, 0x9000], Reason.NOT_IP),
}
LINKS: dict[int, PacketLayer] = {  # by the numbers of tcpdump.org/linktypes.html
    ETHERNET_LINK: _ethernet,
    COOKED_LINK: _type_at(14, 16),
    COOKED_2_LINK: _type_at(0, 20),
    **dict.fromkeys(RAW_LINKS, _ip),
    **dict.fromkeys(LOOPBACK_LINKS, _loopback),
    **dict.fromkeys([9, 50, 104], _ppp),
    51: _skip(6, _ppp),
    105: _wifi,
    127: _radiotap,
    192: _ppi,
}
