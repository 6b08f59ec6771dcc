"""`python -m tests.screenshots` renews Home's recording, and the pictures of the README and the tutorial.

It takes the tutorial's steps in their order, so it needs Chromium, and NSL-KDD in IDSENV_TEST_DATA.
"""

import base64
import io
import json
import subprocess
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from idsenv import demo_dataset, make_split, preset, train
from idsenv.detector.report import Observer
from idsenv.ui.home import RECORDING
from tests.benchmarks.measure import chromium_page
from tests.browser.actions import button, choose, downloaded, press, settle, shows, unfold, upload
from tests.support import IDSENV, KDD_TEST, KDD_TRAIN, ROOT, dashboard

FOLDER = ROOT / "assets" / "screenshots"
USUAL, TALL = {"width": 1280, "height": 720}, {"width": 1280, "height": 900}


def record():
    split, frames = make_split(demo_dataset()), {}
    for size in (3, 30):
        train(preset("gradual", hidden=f"{size}x{size}"), split, observer=(observer := Observer()))
        every_other = list(observer.frames.items())[::-2][::-1]
        frames[size] = {
            updates: base64.b64encode(frame).decode() for updates, frame in [(0, observer.frames[0]), *every_other]
        }
    (ROOT / "assets" / RECORDING).write_text(json.dumps({"classes": split.classes, "frames": frames}, indent=0))


def with_fewer_colours(picture, colours):
    # The default method turns the few dots of a rare class grey. K-means then corrects the pale backgrounds.
    return picture.quantize(colours, Image.Quantize.MAXCOVERAGE, kmeans=1)


def save(page, name):
    settle(page)
    page.mouse.move(0, 0)  # away from any tooltip
    expect(page.get_by_test_id("stToast")).to_have_count(0)
    page.wait_for_timeout(2500)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    with_fewer_colours(picture, 256).save(FOLDER / f"{name}.png", optimize=True)


def follow_link(page, name):
    page.get_by_role("link", name=name).locator("visible=true").first.click()
    settle(page)


def film_home(page, url):
    page.goto(url)
    position, pictures = page.get_by_label("Position"), []
    for step in range(int(position.get_attribute("max")) + 1):
        position.fill(str(step))
        page.wait_for_timeout(700)
        picture = Image.open(io.BytesIO(page.locator(".st-key-recording").screenshot())).convert("RGB")
        smaller = picture.resize((900, 900 * picture.height // picture.width), Image.LANCZOS)
        pictures.append(with_fewer_colours(smaller, 48))
    waits = [220] * (len(pictures) - 1) + [2500]
    pictures[0].save(FOLDER / "map.gif", save_all=True, append_images=pictures[1:], duration=waits, loop=0)


def train_on_the_demo(page, url):
    page.goto(url)
    press(page, "Train on the demo data")
    shows(page, "See the results")
    save(page, "train")


def train_on_nsl_kdd(page):
    follow_link(page, "Data")
    unfold(page, "Add a dataset")
    upload(page, KDD_TRAIN, KDD_TEST)  # the two files that the NSL-KDD button downloads
    press(page, "Add dataset")
    shows(page, "Added 'KDDTrain+")
    save(page, "tutorial-data")
    press(page, "Train on it")
    choose(page, "Preset", "recommended")
    press(page, "Train")
    expect(page.get_by_text("synthetic validation data")).to_have_count(0)
    follow_link(page, "See the results")
    shows(page, "Test scores")
    save(page, "tutorial-results")


def compare_hidden_sizes(page):
    follow_link(page, "Compare")
    page.get_by_text("How large should the network be?").click()
    choose(page, "Other settings", "quick")
    for baseline in ("logistic regression", "gradient boosting (histogram)"):
        choose(page, "Baselines", baseline)
        page.keyboard.press("Escape")
    save(page, "tutorial-new-study")
    press(page, "Start the study")
    shows(page, "runs finished")
    expect(page.get_by_text("runs finished")).to_have_count(0, timeout=600_000)
    page.set_viewport_size(TALL)
    save(page, "tutorial-ranking")
    page.get_by_text("Show test scores").click()
    save(page, "tutorial-test-scores")


def use_the_best_model(page, folder):
    model = downloaded(page, button(page, "Best model"))
    subprocess.run([*IDSENV, "predict", model, KDD_TEST, "--out", folder / "verdicts.csv"], check=True)


def compare_sizes_from_home(page, url):
    page.set_viewport_size(TALL | {"height": 1050})
    page.goto(url)
    press(page, "What does the hidden size change?")
    expect(page.get_by_text("from 3 paired repeats")).to_be_attached()  # in the folded figures
    page.get_by_role("button", name="Next record").wait_for()
    save(page, "compare")


def train_a_defender(page, url):
    page.set_viewport_size(TALL)
    page.goto(f"{url}/Defend")
    press(page, "Train a defender")
    shows(page, "Episode 40 of 40")
    shows(page, "The best rule is")
    page.get_by_label("Position").fill("40")
    save(page, "defend")


if __name__ == "__main__":
    expect.set_options(timeout=90_000)
    record()
    with tempfile.TemporaryDirectory() as folder, chromium_page() as page:
        with dashboard(Path(folder, "tutorial")) as server:
            train_on_the_demo(page, server.url)
            train_on_nsl_kdd(page)
            compare_hidden_sizes(page)
            use_the_best_model(page, Path(folder))
        with dashboard(Path(folder, "readme")) as server:
            page.set_viewport_size(USUAL)
            film_home(page, server.url)
            compare_sizes_from_home(page, server.url)
            train_a_defender(page, server.url)
