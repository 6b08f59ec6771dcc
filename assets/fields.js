// A form whose press carries the text of its fields, so what is stored is what was on screen.
// What is typed stays in this tab until the store holds it, through a refusal, another page, a reload or a restart.
export default function ({ data, parentElement }) {
  const form = parentElement.querySelector("form") ?? parentElement.appendChild(document.createElement("form"));
  const DRAFT = `idsenv draft ${data.name} ${data.subject}`;
  const draft = JSON.parse(sessionStorage.getItem(DRAFT)) ?? {};
  const fields = () => [...form.querySelectorAll("[name]")];
  const words = (text) => text.trim().split(/\s+/).join(" ");

  if (form.drawn !== DRAFT + data.html) {
    const hadFocus = form.contains(document.activeElement);
    form.leave?.();
    form.leave = null;
    Object.assign(form, { innerHTML: data.html, drawn: DRAFT + data.html, className: "idsenv-fields", autocomplete: "off" });
    form.dataset.fields = data.name;
    if (hadFocus && data.savesOnLeaving) fields()[0].focus();  // for marking without the mouse
  }
  for (const field of fields()) {
    const stored = data.stored[field.name] ?? "", typed = draft[field.name];
    if (words(field.value) !== words(typed ?? stored)) field.value = typed ?? stored;  // which moves the cursor
    if (typed !== undefined && words(typed) === words(stored)) delete draft[field.name];
  }
  keepDraft();

  function keepDraft() {
    sessionStorage.setItem(DRAFT, JSON.stringify(draft));
    form.classList.toggle("is-edited", Object.keys(draft).length > 0);
  }

  function send(button) {
    const values = Object.fromEntries(fields().map((field) => [field.name, field.value.toWellFormed()]));
    form.isUnsent = false;
    form.isSubmitted = button !== null;
    window.idsenvSendFields(data.name, JSON.stringify({ about: data.about, values, edited: Object.keys(draft), button: button ?? "" }));
  }

  // Until the server answers, more typing may be meant for the form that comes next.
  const isWaiting = () => form.isSubmitted && form.ariaBusy === "true";
  form.onbeforeinput = (event) => { if (isWaiting()) event.preventDefault(); };
  form.onclick = (event) => { if (event.detail > 1 && event.target.closest("button")) event.preventDefault(); };
  form.oninput = ({ target }) => {
    draft[target.name] = target.value;
    form.isUnsent = true;
    keepDraft();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!isWaiting()) send(event.submitter?.value ?? "");
  };
  form.leave = () => data.savesOnLeaving && form.isUnsent && send(null);
  form.addEventListener("focusout", onFocusOut);  // the same function is added only once
}

function onFocusOut({ currentTarget: form, relatedTarget }) {
  if (!form.contains(relatedTarget)) form.leave?.();
}
