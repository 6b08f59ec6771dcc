import hashlib

import pytest

from idsenv.data.download import PublicDataset, download
from idsenv.errors import UserError
from tests.file_server import file_server
from tests.support import free_port

CONTENT = b"1,2\n" * 200_000
FILES = dict.fromkeys(["Train+.txt", "Test+.txt"], hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def site(tmp_path):
    for mirror, content in {"good": CONTENT, "altered": CONTENT + b"x"}.items():
        (tmp_path / mirror).mkdir()
        for name in FILES:
            (tmp_path / mirror / name).write_bytes(content)
    with file_server(tmp_path) as (address, _):
        yield address


@pytest.mark.parametrize("first", ["good", "altered", "absent"])
def test_a_mirror_stands_in_and_progress_is_reported(site, tmp_path, first):
    progress = []
    dataset = PublicDataset("", (f"{site}/{first}/", f"{site}/good/"), FILES)
    paths = download(dataset, tmp_path / "out", lambda name, done: progress.append(done))
    assert [(path.name, path.read_bytes()) for path in paths] == [(name, CONTENT) for name in FILES]
    assert 0 < progress[0] < progress[-1] == 1


@pytest.mark.parametrize(("mirror", "cause"), [("altered", "checksum"), ("absent", "answered 404")])
def test_a_failure_is_explained_and_keeps_nothing(site, tmp_path, mirror, cause):
    with pytest.raises(UserError, match=cause):
        download(PublicDataset("", (f"{site}/{mirror}/",), FILES), tmp_path / "out", lambda *_: None)
    assert not list((tmp_path / "out").iterdir())


def test_offline_it_says_which_files_to_upload(tmp_path):
    with pytest.raises(UserError, match=r"offline. Get Train\+.txt and Test\+.txt and upload"):
        download(PublicDataset("", (f"http://127.0.0.1:{free_port()}/",), FILES), tmp_path, lambda *_: None)
