// Every page works without this script.

// Each cell learns its column's name, so that a phone can stack a row that it would have to scroll.
for (const table of document.querySelectorAll("table:has(thead)")) {
  const names = [...table.tHead.rows[0].cells].flatMap((cell) => Array(cell.colSpan).fill(cell.textContent.trim()));
  table.classList.add("labelled");
  for (const row of table.querySelectorAll("tbody tr, tfoot tr")) {
    let column = 0;
    for (const cell of row.cells) {
      if (!cell.textContent.trim() && !cell.children.length) cell.classList.add("blank");
      if (names[column]) cell.dataset.label = names[column];
      column += cell.colSpan;
    }
  }
}

// A note that is being written outlasts the page's other forms, such as a claim or a check.
const outcome = document.querySelector("form#outcome");
if (outcome) {
  const { note } = outcome.elements;
  note.value ||= sessionStorage.getItem(outcome.action) ?? "";
  sessionStorage.removeItem(outcome.action);
  addEventListener("submit", ({ target }) => {
    if (note.value && !target.elements.note) sessionStorage.setItem(outcome.action, note.value);
  });
}

// Keyboard shortcuts.
const step = (by) => {
  const rows = [...document.querySelectorAll("a.opens, a.steps")];
  const at = rows.indexOf(document.activeElement);
  rows[Math.max(0, Math.min(rows.length - 1, at + by))]?.focus();
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "j" || event.key === "k") return step(event.key === "j" ? 1 : -1);
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  // A key only selects what would record an outcome; Enter then sends it.
  if (control.matches("input, select, .choices button")) control.focus();
  else control.click();
});
