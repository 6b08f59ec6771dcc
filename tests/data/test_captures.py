import errno
import gzip
import io
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest

from idsenv import UserError, load_dataset, load_model, make_split, predict_file, summarise, train
from idsenv.data.demo_capture import ATTACKER, demo_capture
from idsenv.data.labelling import address_columns
from idsenv.data.reading import captures, meter_process
from idsenv.data.reading.meter import FEATURES, PACKETS, START, Meter
from idsenv.data.reading.sources import Source, unpack
from tests.data.frames import ARP, ETHERNETS, LINKS, TUNNELS, ethernet, ipv4, ipv6, pcap, pcapng, tcp, udp
from tests.support import DATA, QUICK

LISTED = DATA / "captures" / "expected.json"
EXPECTED = json.loads(LISTED.read_text()) if LISTED.exists() else {"absent": {}}
UDP = ipv4(udp())


def read(content, **options):
    return load_dataset(Source.upload("capture", content), **options)


@pytest.mark.parametrize("name", EXPECTED)
def test_real_captures_give_tsharks_packet_counts(real_data, name, cli, tmp_path):
    told = cli("flows", real_data / "captures" / name, "--out", tmp_path / "flows.csv")
    table = pd.read_csv(tmp_path / "flows.csv")
    assert (told["packets"], told["rows"]) == (EXPECTED[name]["ip_packets"], len(table))
    assert table[PACKETS].sum() == told["packets"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (gzip.compress(pcap(101, UDP, UDP, order=">")), ""),
        (pcap(1, ethernet(UDP), ARP, ethernet(UDP)), "1 of its 3 packets are in no flow: 1 ARP."),
        (pcap(101, UDP, UDP, UDP)[:-5], "cut short, or is damaged. Its first 2 whole packets"),
        (gzip.compress(pcap(101, UDP, UDP))[:-6], "cut short"),
    ],
    ids=["packed", "arp", "cut", "cut-packed"],
)
def test_the_same_packets_give_the_same_flow_on_any_link(content, note):
    dataset = read(content)
    assert dataset.train[[PACKETS, "bidirectional_bytes"]].to_numpy().tolist() == [[2, 56]]
    assert [note in said for said in dataset.origin.notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (pcap(189, UDP), "link type is number 189"),
        (pcap(1, ARP), "None of its 1 packets is IP"),
        (pcap(1)[:20], "no whole packet"),
    ],
    ids=["usb", "arp", "empty"],
)
def test_a_capture_without_flows_is_never_an_empty_success(content, why):
    with pytest.raises(UserError, match=why):
        read(content)


@pytest.mark.parametrize(
    ("name", "limit", "why"), [("LEAST_SECONDS", -9, "did not finish"), ("usable_memory", int, "GB")]
)
@pytest.mark.fresh_processes
def test_the_meter_is_stopped_at_its_limits(monkeypatch, name, limit, why):
    monkeypatch.setattr(captures, name, limit)
    with pytest.raises(UserError, match=why):
        read(demo_capture())


def metered(source):
    notes = []
    blocks = captures.capture_blocks(unpack(source)[0], notes)
    return pa.Table.from_batches(block.cells for block in blocks if len(block.cells)).to_pandas(), notes


def test_the_small_captures_read_as_expected(real_data):
    cases = json.loads((real_data / "cases" / "expected.json").read_text())
    names = [path.name for path in (real_data / "cases").glob("*.pcap*")]
    assert len(names) >= 9
    with ThreadPoolExecutor(3) as pool:
        readings = pool.map(metered, [Source.of(real_data / "cases" / name) for name in names])
    for name, (flows, notes) in zip(names, readings, strict=True):
        right = cases[name]
        assert len(flows) == right.get("rows", 1), name
        assert flows[PACKETS].sum() == right.get("packets", flows[PACKETS].sum()), name
        assert all(flows[column][0] == value for column, value in right.get("first", {}).items()), name
        assert all(flows[column][0] != value for column, value in right.get("not_first", {}).items()), name
        assert ["mirror port" in note for note in notes] == ([True] if "duplicated" in name else []), name


def test_conversations_in_random_layers_give_the_flows_of_the_plain_ones():
    rng, plain, wrapped, sizes = random.Random(0), [], [], 0
    for number in range(3000):
        conversation, payload = rng.randrange(40), bytes(rng.randrange(1200))
        ends = [(1, 40000 + conversation), (2, 443)]
        rng.shuffle(ends)
        hosts, ports = zip(*ends, strict=True)
        make_ip = ipv6 if conversation % 2 else ipv4
        if conversation % 3:
            ip = make_ip(tcp(payload, *ports, flags=rng.randrange(256), sequence=number), 6, *hosts)
        else:
            ip = make_ip(udp(payload, *ports), 17, *hosts)
        sizes += len(ip)
        plain.append((number * 3000, 101, ip))
        for tunnel in rng.choices(list(TUNNELS.values()), k=rng.randrange(4)):
            ip = tunnel(ip, rng.choice(list(ETHERNETS.values()))(ip))
        wrapped.append((number * 3000, *rng.choice(list(LINKS.values()))(ip)))
    rng.shuffle(wrapped)
    expected, _ = metered(Source.upload("plain", pcapng(plain, offset=10**9)))
    flows, notes = metered(Source.upload("wrapped", pcapng(wrapped, 500, idle_links=[189], offset=10**9, order=">")))
    pd.testing.assert_frame_equal(flows, expected)
    assert (len(flows), flows["bidirectional_bytes"].sum(), flows[START].min(), notes) == (40, sizes, 10**12, [])


@pytest.mark.parametrize("starts", [[2**31 - 1], [5, 2_208_988_800]], ids=["across-2038", "1970-and-2040"])
def test_late_dates_are_kept(starts):
    packets = [((start + second) * 10**6, 101, UDP) for start in starts for second in range(3)]
    flows, _ = metered(Source.upload("capture", pcapng(packets)))
    assert flows[[START, "bidirectional_duration_ms"]].to_numpy().tolist() == [[start * 1000, 2000] for start in starts]


@pytest.mark.fresh_processes
def test_odd_packets_reach_their_flows_and_no_code_beside_the_capture_runs(tmp_path, monkeypatch):
    (tmp_path / "random.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    packets = [ipv4(tcp(bytes(70_000)), 6, size=0), ipv4(tcp()[:8], 6, fragment=0x2000), ipv6(bytes(4), 50)]
    (tmp_path / "ağ.pcap").write_bytes(pcap(101, *packets))
    flows, [note] = metered(Source.of(tmp_path / "ağ.pcap"))
    found = flows[["protocol", "dst_port", "bidirectional_bytes"]].to_numpy().tolist()
    assert found == [[6, 80, 65_535 + 28], [50, 0, 44]]
    assert "1 of its 3 packets are larger than 65,535 bytes" in note


def test_a_full_disk_is_not_called_damage(monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(captures, "write_headers", fill)
    with pytest.raises(UserError, match="the disk is full"):
        read(pcap(101, UDP))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_the_meter_says_when_it_fills_the_disk(tmp_path):
    (tmp_path / "headers").write_bytes(pcap(101, UDP))
    with pytest.raises(UserError, match="the disk is full"):
        list(captures._run_meter(tmp_path / "headers", "/dev/full", Meter(), captures.PacketTally()))


def test_npcaps_folder_is_searched_on_windows(tmp_path, monkeypatch):
    folder, added = tmp_path / "System32" / "Npcap", []
    folder.mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setenv("SYSTEMROOT", str(tmp_path))
        patch.setattr("os.add_dll_directory", added.append, raising=False)
        patch.setattr("sys.platform", "win32")
        meter_process.find_npcap()
    assert added == [str(folder)]


def test_packets_that_are_out_of_order_keep_their_times():
    whole = demo_capture()
    middle = 24 + 56 * 5000
    pd.testing.assert_frame_equal(read(whole[:24] + whole[middle:] + whole[24:middle]).train, read(whole).train)


def test_labels_by_attacker_and_time_and_no_identifier_as_a_feature():
    summary = summarise(read(demo_capture(), attackers=["203.0.113.0/24"]))
    assert (summary.classes, summary.features) == ({"Normal": 900, "Attack": 400}, list(FEATURES))
    assert "Labelled by a rule: attacks are the flows from or to 203.0.113.0/24." in summary.notes
    scan = read(demo_capture(), attackers=[ATTACKER], attack_times=[("2024-01-01 11:02+01:00", "2024-01-01 10:04")])
    assert summarise(scan).classes["Attack"] == 250
    with pytest.raises(UserError, match="No flow is an attack"):
        read(demo_capture(), attackers=["10.9.9.9"])


def test_the_meters_settings_go_with_the_model(tmp_path, demo_model):
    capture = Source.upload("capture", demo_capture())
    dataset = load_dataset(capture, attackers=[ATTACKER], meter=Meter(active_timeout=1))
    train(QUICK, make_split(dataset)).save(tmp_path / "model.zip")
    assert (
        predict_file(load_model(tmp_path / "model.zip").detector, capture, io.BytesIO()).rows
        == len(dataset.train)
        > 1300
    )
    with pytest.raises(UserError, match=r"cannot rebuild from packets\. Train a model on captures"):
        predict_file(demo_model.detector, capture, io.BytesIO())


@pytest.mark.parametrize(
    "names",
    [
        ("src_ip", "dst_ip"),
        ("id.orig_h", "id.resp_h"),
        ("Source IP", "Destination IP"),
        ("Source", "Destination"),
        ("ip.src", "ip.dst"),
    ],
)
def test_address_columns_are_found(names):
    assert address_columns(["src_port", *names[::-1], "sbytes"]) == list(names)
