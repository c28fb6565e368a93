// Saving labels to the lake, and the dialog in which a disturbance is given one.
"use strict";

async function ask(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The explorer does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// The review page saves through this, where it is served.
async function saveLabels(saving) {
  const headers = { "Content-Type": "application/json" };
  await ask("/api/labels", { method: "POST", headers, body: JSON.stringify(saving), keepalive: true });
  document.getElementById("waiting").hidden = false;
}

async function openLabelling(time, onSaved) {
  const dialog = document.getElementById("labelling");
  try {
    dialog.innerHTML = await (await ask(`/api/label-form?${new URLSearchParams({ time })}`)).text();
  } catch (error) {
    return alert(error.message);
  }
  const form = dialog.querySelector("form");
  const before = new FormData(form);
  form.elements.cancel.onclick = () => dialog.close();
  form.onsubmit = async (submission) => {
    submission.preventDefault();
    // Only what has changed is saved. An emptied field withdraws what was said.
    const said = Object.fromEntries([...new FormData(form)].filter(([name, value]) => value !== before.get(name)));
    if ("mw" in said) said.mw = Number(said.mw);
    if (!Object.keys(said).length) return dialog.close();
    form.inert = true;
    try {
      await saveLabels({ disturbance: { time, ...said } });
      dialog.close();
      onSaved();
    } catch (error) {
      Object.assign(form.querySelector("[role=alert]"), { textContent: error.message, hidden: false });
    }
    form.inert = false;
  };
  dialog.showModal();
}

addEventListener("click", ({ target }) => {
  if (target.dataset?.labels) openLabelling(target.dataset.labels, () => location.reload());
});
