"""The buttons that download a public dataset. Its mirror is on loopback, and serves synthetic stand-ins."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from idsenv.data.download import PUBLIC_DATASETS
from idsenv.data.reading.layouts import KDD
from idsenv.data.reading.sources import Source
from tests.browser.actions import button, press, settle, shows, unfold
from tests.file_server import file_server
from tests.support import dashboard, flows, in_layout, no_new_workers, saved


@pytest.mark.lazy_charts
def test_each_button_adds_its_dataset_once_or_says_why_not(page, home, port, store, workspace, tmp_path):
    folder = tmp_path / "mirror"
    folder.mkdir()
    for name, rows in zip(PUBLIC_DATASETS["NSL-KDD"].files, (300, 50), strict=True):
        saved(in_layout(KDD, rows), folder / name, header=False)
    for name, rows in zip(PUBLIC_DATASETS["UNSW-NB15"].files, (200, 60), strict=True):
        saved(flows(rows, seed=rows), folder / name)
    checksums = {file.name: Source.of(file).checksum for file in folder.iterdir()}
    spoiled = folder / "UNSW_NB15_testing-set.csv"
    content = spoiled.read_bytes()
    spoiled.write_bytes(content[:-100])

    def use_the_mirror():
        """It runs in the dashboard's process, before anything is served."""
        from idsenv.data import download

        for name, public in download.PUBLIC_DATASETS.items():
            files = {file: checksums[file] for file in public.files}
            download.PUBLIC_DATASETS[name] = replace(public, mirrors=(f"{mirror}/",), files=files)

    def stored():
        return sorted(dataset.name for dataset in workspace.datasets.all())

    with (
        file_server(folder) as (mirror, asked),
        no_new_workers(store),
        dashboard(home, port=port, preexec_fn=use_the_mirror) as server,
    ):
        page.goto(f"{server.url}/Data?add=true")
        press(page, "UNSW-NB15")
        shows(page, f"{spoiled.name} could not be downloaded: its checksum is wrong. Get UNSW_NB15_training-set.csv")
        assert stored() == ["demo"]
        assert not list(home.rglob(spoiled.name))

        spoiled.write_bytes(content)
        press(page, "UNSW-NB15")
        shows(page, "Added 'UNSW-NB15'")
        expect(page.get_by_text("could not be downloaded")).to_have_count(0)

        asked.clear()
        unfold(page, "Add a dataset")
        button(page, "NSL-KDD").dblclick(delay=120)
        shows(page, "Added 'NSL-KDD'")
        settle(page)
        assert asked == ["/KDDTrain%2B.txt", "/KDDTest%2B.txt"]
        assert stored() == ["NSL-KDD", "UNSW-NB15", "demo"]
        assert "Traceback" not in server.log.read_text()
