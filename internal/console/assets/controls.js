// Copy buttons and "select all". The style sheet hides those that need this script until it runs.
document.documentElement.classList.add("scripted");

// A notice is said once, and not again on a reload.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  address.searchParams.delete("count");
  history.replaceState(null, "", address);
}

/**
 * @param {HTMLElement} button
 * @param {string} text
 */
async function copy(button, text) {
  await navigator.clipboard.writeText(text);
  const spoken = /** @type {HTMLElement} */ (document.getElementById("spoken"));
  const label = [...button.childNodes].find((node) => node instanceof Text);
  const usual = label?.data ?? "";
  if (button.classList.contains("copied")) return;
  button.classList.add("copied");
  spoken.textContent = "Copied.";
  if (label) label.data = "Copied";
  setTimeout(() => {
    button.classList.remove("copied");
    spoken.textContent = "";
    if (label) label.data = usual;
  }, 1500);
}

// The clipboard exists only under https and on localhost.
if (!navigator.clipboard) document.documentElement.classList.add("no-clipboard");

document.addEventListener("click", (event) => {
  const button = event.target instanceof Element && event.target.closest("[data-copy]");
  if (button instanceof HTMLElement) void copy(button, button.dataset.copy ?? "");
});

// A secret URL goes from the server to the clipboard, and never into the page.
// If that fails, the form is sent as usual, and its answer shows the URL.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement && form.hasAttribute("data-reveal") && submitter instanceof HTMLButtonElement)) return;
  event.preventDefault();
  try {
    const reply = await fetch(form.action, { method: "POST", body: new URLSearchParams([[submitter.name, submitter.value]]) });
    if (!reply.ok) throw new Error(reply.statusText);
    await copy(submitter, await reply.text());
  } catch {
    form.removeAttribute("data-reveal");
    setTimeout(() => form.requestSubmit(submitter)); // a form cannot be submitted during its own event
  }
});

document.addEventListener("change", ({ target: all }) => {
  if (!(all instanceof HTMLInputElement && all.hasAttribute("data-tick-all"))) return;
  for (const box of all.form?.querySelectorAll("input") ?? []) box.checked = all.checked;
});
