import pytest
from playwright.sync_api import expect

from idsenv.config import preset
from tests.browser.actions import fill, shows

SEARCH = "Search the other settings"


@pytest.mark.lazy_charts
def test_a_setting_is_found_by_its_help_and_stays_in_view_once_it_is_changed(page, url):
    page.goto(f"{url}/Train")
    dropout, l2_strength = (page.get_by_label(label, exact=True) for label in ("Dropout", "L2 strength"))
    expect(page.get_by_label("Episodes", exact=True)).to_have_value(str(preset().episodes))
    expect(dropout).to_have_count(0)
    fill(page, SEARCH, "overfitting")
    expect(l2_strength).to_be_visible()
    fill(page, "Dropout", 0.3)
    fill(page, SEARCH, "no such words")
    shows(page, "None of the other settings")
    expect(l2_strength).to_have_count(0)
    expect(dropout).to_have_value("0.3")
    page.reload()
    expect(dropout).to_have_value("0.3")
    expect(page.locator(".st-key-setting-dropout")).to_contain_text("Changed")
