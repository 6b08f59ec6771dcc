import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from streamlit.testing.v1 import AppTest

from idsenv.data.download import PublicDataset, download
from idsenv.data.reading.sources import Source
from idsenv.errors import UserError
from idsenv.store import Store
from idsenv.ui.data import adding
from tests.support import flows, free_port, saved

CONTENT = b"1,2\n" * 200_000
FILES = dict.fromkeys(["Train+.txt", "Test+.txt"], hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def site(tmp_path):
    for mirror, content in {"good": CONTENT, "altered": CONTENT + b"x"}.items():
        (tmp_path / mirror).mkdir()
        for name in FILES:
            (tmp_path / mirror / name).write_bytes(content)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("first", ["good", "altered", "absent"])
def test_a_mirror_stands_in_and_progress_is_reported(site, tmp_path, first):
    progress = []
    dataset = PublicDataset("", (f"{site}/{first}/", f"{site}/good/"), FILES)
    paths = download(dataset, tmp_path / "out", lambda name, done: progress.append(done))
    assert [(path.name, path.read_bytes()) for path in paths] == [(name, CONTENT) for name in FILES]
    assert 0 < progress[0] < progress[-1] == 1


def test_a_wrong_checksum_keeps_nothing(site, tmp_path):
    with pytest.raises(UserError, match="checksum"):
        download(PublicDataset("", (f"{site}/altered/",), FILES), tmp_path / "out", lambda *_: None)
    assert not list((tmp_path / "out").iterdir())


def test_offline_it_says_which_files_to_upload(tmp_path):
    with pytest.raises(UserError, match=r"offline. Get Train\+.txt and Test\+.txt and upload"):
        download(PublicDataset("", (f"http://127.0.0.1:{free_port()}/",), FILES), tmp_path, lambda *_: None)


@pytest.mark.parametrize("is_online", [True, False])
def test_one_click_on_the_page_stores_it_or_says_what_to_upload(site, tmp_path, workspace, monkeypatch, is_online):
    def page():
        from idsenv.store import Store
        from idsenv.ui import actions
        from idsenv.ui.data.adding import example_buttons

        actions.run_waiting()
        actions.show_notice()
        example_buttons(Store().workspace())

    files = {name: Source.of(saved(flows(), tmp_path / "good" / name)).checksum for name in FILES}
    mirror = f"{site}/good/" if is_online else f"http://127.0.0.1:{free_port()}/"
    monkeypatch.setattr(adding, "PUBLIC_DATASETS", {"Lab": PublicDataset("", (mirror,), files)})
    monkeypatch.setattr(adding, "the_store", Store)
    shown = AppTest.from_function(page, default_timeout=60).run().button[1].click().run()
    assert not shown.exception
    assert (workspace.datasets.find("Lab") is not None) == is_online
    assert ["upload them" in error.value for error in shown.error] == [True] * (not is_online)
