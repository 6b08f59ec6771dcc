// Every press waits in an outbox, and goes with each request, until the server says that it has taken it.
// The component of `actions.acknowledge` gives `idsenvSend`. It loads late, so presses are collected here.
window.idsenvAcknowledge ??= (() => {
  const STORED = "idsenv outbox", BUTTON = "[class*='st-key-action-']", FORM = "[data-form]";
  let outbox = JSON.parse(sessionStorage.getItem(STORED)) ?? [];

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button"), form = button?.closest(FORM), holder = button?.closest(BUTTON);
    if (form) add(form.dataset.form, button.value, true);
    else if (holder) add(holder.className.match(/st-key-(action-\S+)/)[1], "", false);
  }, true);

  document.addEventListener("change", ({ target }) => {
    const form = target.closest(FORM);
    if (!form || !target.value.trim()) return;
    add(form.dataset.form, target.value, true);
    target.value = "";
  }, true);

  window.idsenvSendFields = (key, text) => add(key, text, true, true);  // for assets/fields.js

  function add(key, text, isForm, isTypedWork = false) {
    outbox.push({ id: Math.random().toString(36).slice(2), visit: window.idsenvVisit, key, text, isForm, isTypedWork });
    flush();
  }

  function flush() {
    sessionStorage.setItem(STORED, JSON.stringify(outbox));
    for (const form of document.querySelectorAll(`${FORM}, [data-fields]`)) {
      form.ariaBusy = outbox.some((press) => press.key === (form.dataset.form ?? form.dataset.fields));
    }
    if (outbox.length) window.idsenvSend?.([...outbox]);
  }

  // After a reload or a restart only a form's presses are sent again. A button's may have been done already.
  return ({ visit, taken }) => {
    outbox = outbox
      .filter((press) => !taken.includes(press.id) && (press.visit === visit || press.isForm))
      .map((press) => ({ ...press, visit }));
    flush();
  };
})();
