// What a page needs from the browser and Streamlit does not give. It is set up once for each tab.
window.idsenvVisit = document.currentScript.dataset.visit;
window.idsenvReady ??= (() => {
  const DOUBLE_CLICK_MS = 400, SAME_PLACE_PX = 12, ACTION = "[class*='st-key-action-'] button", DOWNLOAD = ".idsenv-download";
  const redraw = () => window.dispatchEvent(new PopStateEvent("popstate"));  // Streamlit runs the page of the address

  // The second half of a double click would land on whatever the first half has put in that place.
  let first = null;
  window.addEventListener("click", (event) => {
    if (first && isSamePlace(first, event) && (event.detail > 1 || DOUBLE_CLICK_MS > event.timeStamp - first.timeStamp)) {
      event.preventDefault();
      return event.stopImmediatePropagation();
    }
    first = event.target.closest(`${ACTION}, ${DOWNLOAD}`) ? event : null;
    if (innerWidth <= 640 && event.target.closest("[class*='st-key-action-train'] button")) showNextRun();
    const link = event.target.closest(DOWNLOAD);
    if (link) {
      event.preventDefault();
      download(link);
    }
  }, true);

  // A press by keyboard has no position, and no `detail`.
  function isSamePlace(first, second) {
    if (!second.detail) return first.target === second.target;
    return SAME_PLACE_PX > Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY);
  }

  // On a phone the run is below the form, out of sight. It is there once the address names it.
  function showNextRun() {
    const runInAddress = () => new URLSearchParams(location.search).get("run");
    const earlier = runInAddress(), deadline = Date.now() + 30000;
    const timer = setInterval(() => {
      const chart = runInAddress() !== earlier && document.querySelector(".st-key-watch [data-chart=map] .main-svg");
      if (chart) chart.scrollIntoView({ behavior: "smooth", block: "center" });
      if (chart || Date.now() > deadline) clearInterval(timer);
    }, 200);
  }

  // The records of a matrix cell are listed below the chart, often out of sight.
  function showCellRecords(event) {
    if (!event.target.closest?.("[data-chart=confusion] .draglayer")) return;
    const deadline = Date.now() + 5000;
    const timer = setInterval(() => {
      const heading = document.querySelector(".st-key-cell-records p");
      if (heading) heading.scrollIntoView({ behavior: "smooth", block: "center" });
      if (heading || Date.now() > deadline) clearInterval(timer);
    }, 200);
  }
  document.addEventListener("mousedown", showCellRecords, true);

  document.addEventListener("scroll", ({ target }) => {
    if (target.dataset?.testid === "stMain") document.body.toggleAttribute("data-scrolled", target.scrollTop > 10);
  }, true);

  // On a phone the navigation is wider than the screen. Each new page brings its own link to the middle.
  let centred = null;
  function centreCurrentLink() {
    const link = document.querySelector(".st-key-here a"), row = link?.closest(".st-key-navigation");
    const place = link && `${link.textContent} ${row.scrollWidth} ${row.clientWidth}`;
    if (!link || place === centred) return;
    centred = place;
    const middle = (element) => element.getBoundingClientRect().left + element.offsetWidth / 2;
    row.scrollLeft += middle(link) - middle(row);
  }
  setInterval(centreCurrentLink, 250);  // Streamlit draws the links some time after it has run this script

  // A browser shows nothing on the page when a plain download link fails.
  async function download(link) {
    link.ariaBusy = "true";
    try {
      const response = await fetch(link.href);
      explain(link, response.ok ? "" : await response.text());
      if (response.ok) {
        const href = URL.createObjectURL(await response.blob());
        Object.assign(document.createElement("a"), { href, download: link.download }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60000);
      }
    } catch {
      explain(link, "The download failed, because the idsenv server does not answer.");
    }
    link.ariaBusy = "false";
  }

  function explain(link, text) {
    link.nextElementSibling?.remove();
    if (text) link.after(Object.assign(document.createElement("p"), { role: "alert", className: "idsenv-problem", textContent: text }));
  }

  window.addEventListener("keydown", (event) => {
    const form = event.key === "Enter" && event.target.matches("input") && event.target.closest(".st-key-enter-presses-button");
    if (form) setTimeout(() => form.querySelector(ACTION)?.click());
  }, true);

  // Escape closes a popover before its field has sent what was typed. Leaving the field first sends it.
  window.addEventListener("keydown", ({ key, target, isComposing }) => {
    if (key === "Escape" && !isComposing && target.matches("[data-testid=stPopoverBody] input:not([role=combobox])")) target.blur();
  }, true);

  // After a server restart, the page on screen belongs to a session that is gone.
  const app = document.querySelector("[data-test-connection-state]");
  new MutationObserver(() => {
    if (app.dataset.testConnectionState === "CONNECTED") redraw();
  }).observe(app, { attributeFilter: ["data-test-connection-state"] });

  // Signing out leaves every tab, and forgets what was chosen there.
  const tabs = new BroadcastChannel("idsenv");
  const leave = (base) => {
    sessionStorage.clear();
    location.replace(`${base}/`);
  };
  tabs.onmessage = ({ data }) => leave(data);
  window.idsenvLeave = (base) => {
    tabs.postMessage(base);
    leave(base);
  };
  return true;
})();
