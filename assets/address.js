// Shows the page's choices in the address bar. `st.query_params` would add a step to Back for each of them, even for
// a default that nobody chose. Here Back goes to the last page, run or study. `address.write` gives `idsenvAddress`.
window.idsenvShowAddress ??= (() => {
  function show() {
    if (!window.idsenvAddress) return;
    const { path, query, arrival } = window.idsenvAddress;
    const lastPart = (text) => text.split("/").findLast(Boolean);
    if (lastPart(location.pathname) !== lastPart(path)) return;  // the user has already left it
    const from = new URL(location), to = new URL(location);
    to.search = query;
    const isAnother = (name) => from.searchParams.has(name) && from.searchParams.get(name) !== to.searchParams.get(name);
    const hasJustArrived = history.state?.arrival !== arrival;
    if (!hasJustArrived && ["run", "study"].some(isAnother)) history.pushState({ arrival }, "", to);
    else if (hasJustArrived || from.search !== to.search) history.replaceState({ arrival }, "", to);
    sessionStorage.setItem(`idsenv ${to.pathname}`, JSON.stringify([window.idsenvVisit, to.search]));
  }

  // The server remembers each page's choices only until a reload or a restart. The tab remembers them for longer.
  window.addEventListener("click", (event) => {
    const link = event.target.closest(".st-key-navigation a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const [visit, search] = JSON.parse(sessionStorage.getItem(`idsenv ${link.pathname}`)) ?? [];
    if (!search || visit === window.idsenvVisit) return;
    event.preventDefault();
    event.stopPropagation();
    history.pushState({}, "", link.pathname + search);
    window.dispatchEvent(new PopStateEvent("popstate"));  // Streamlit runs the page of the address
  }, true);

  show();
  return show;
})();
