"""What a person does on a page."""

import re

from playwright.sync_api import expect

# A page shows nothing between asking the server and its first answer, which on a busy computer is a long time.
WATCH_SOCKET = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  window.answeredAt = Infinity;
  this.addEventListener("message", () => { window.answeredAt = performance.now(); }, { once: true });
  send.call(this, message);
};
for (const kind of ["pointermove", "click", "keydown", "input", "change", "focusout"]) {
  window.addEventListener(kind, () => { window.touchedAt = performance.now(); }, true);
}
"""
# Streamlit holds a widget's value back for up to 200 ms before it sends it.
IS_SETTLED = """(quiet) => performance.now() > Math.max((window.touchedAt ?? 0) + quiet, (window.answeredAt ?? 0) + 150)
  && document.querySelector("[data-test-script-state=notRunning]")"""
# Each chart keeps its place and its title, but stays blank until `chart` asks for one and Plotly is loaded.
LAZY_CHARTS = """window.idsenvPlotly = new Promise((onload) => {
  window.loadPlotly = () => {
    delete window.loadPlotly;
    document.head.append(Object.assign(document.createElement("script"), { src: "/plotly/plotly.min.js", onload }));
  };
})"""
# Without a graphics card, a blur costs more than the rest of the page, and each step of a movement draws it again.
NO_EFFECTS = """{
  const sheet = new CSSStyleSheet(), rules = ["backdrop-filter: none", "animation-duration: 0s", "transition: none"];
  sheet.replaceSync(`*, ::before, ::after { ${rules.join(" !important; ")} !important }`);
  document.adoptedStyleSheets.push(sheet);
}"""
GO_TO = """(address) => {
  for (const close of document.querySelectorAll("[data-testid=stToast] button[aria-label=Close]")) close.click();
  history.pushState({}, "", address);
  window.touchedAt = performance.now();
  window.dispatchEvent(new PopStateEvent("popstate"));
}"""


def visit(page, address):
    """Go there as Back and Forward do, which costs less than a new load. Old toasts are closed. It does not wait."""
    if page.url == "about:blank":
        page.goto(address, wait_until="commit")
    else:
        page.evaluate(GO_TO, address)


def settle(page, quiet_ms=300):
    """Wait until the page has sent what was done to it, and has drawn the answer."""
    page.wait_for_function(IS_SETTLED, arg=quiet_ms, polling=50)


def button(page, label):
    return page.get_by_role("button").filter(has=page.get_by_text(label, exact=True)).locator("visible=true").first


def press(page, label):
    button(page, label).click()
    settle(page, quiet_ms=400)  # or the next press in the same place would be half of a double click


def fill(page, label, value):
    field = page.get_by_label(label, exact=True)
    field.fill(str(value))
    field.press("Enter")
    settle(page)


def choose(page, label, option):
    field = page.get_by_role("combobox", name=re.compile(re.escape(label))).first
    field.hover()  # scroll first, since scrolling closes an open list
    settle(page)
    field.click()
    page.get_by_role("option", name=option, exact=True).click()
    settle(page)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def unfold(page, name):
    """A folded section, or a subject of settings on Train."""
    page.locator("summary, .st-key-subject-of-settings button").filter(has_text=name).first.click()
    settle(page)


def upload(page, *files):
    for position, file in enumerate(files):
        page.locator("input[type=file]").nth(position).set_input_files(file)
        expect(
            page.get_by_test_id("stFileUploader").nth(position).get_by_test_id("stFileChipIconSpinner")
        ).to_have_count(0)
        settle(page)


def downloaded(page, target):
    with page.expect_download() as download:
        target.click()
    return download.value.path()


def downloaded_url(page, label):
    return button(page, label).evaluate("link => link.href")


def chart(page, name):
    page.evaluate("window.loadPlotly?.()")
    return page.locator(f"[data-chart='{name}'] .js-plotly-plot").first


def points(page, name="reward"):
    return chart(page, name).evaluate("plot => plot.data?.[0]?.x.at(-1) ?? 0")


def shows(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
