// Numbers the editor's lines, marks those with errors, and jumps to them.
const source = /** @type {HTMLTextAreaElement} */ (document.getElementById("source"));
const gutter = /** @type {HTMLElement} */ (document.getElementById("gutter"));
const errors = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("#errors [data-line]")]);

function numberLines() {
  const lines = source.value.split("\n").length;
  while (gutter.childElementCount > lines) gutter.lastElementChild?.remove();
  for (let line = gutter.childElementCount + 1; line <= lines; line++) {
    gutter.appendChild(document.createElement("div")).textContent = String(line);
  }
  gutter.scrollTop = source.scrollTop;
}

/** @param {HTMLElement} place has the data attributes line and perhaps column, counted from 1 */
function goTo({ dataset: { line = "1", column = "1" } }) {
  const lines = source.value.split("\n", Number(line));
  const own = lines.pop() ?? "";
  const offset = lines.reduce((sum, text) => sum + text.length + 1, 0) + [...own].slice(0, Number(column) - 1).join("").length;
  source.focus();
  source.setSelectionRange(offset, offset);
  source.scrollTop = lines.length * parseFloat(getComputedStyle(source).lineHeight) - source.clientHeight / 2;
}

numberLines();
source.addEventListener("input", numberLines);
source.addEventListener("scroll", () => (gutter.scrollTop = source.scrollTop));

for (const error of errors) {
  const mark = gutter.children[Number(error.dataset.line) - 1];
  mark?.classList.add("faulty");
  mark?.setAttribute("title", error.nextElementSibling?.textContent ?? "");
  error.addEventListener("click", (event) => {
    event.preventDefault();
    goTo(error);
  });
}
if (errors[0]) goTo(errors[0]);
else if (Number(source.dataset.line) > 0) goTo(source);
