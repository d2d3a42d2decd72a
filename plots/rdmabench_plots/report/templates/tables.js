// Sorts and filters tables, and keeps only the first rows of a long one on the page.

const collator = new Intl.Collator("en", { numeric: true });

// Numbers come before words such as "max". Empty cells stay last in either direction.
function sortKey(cell) {
  if (cell.dataset.v !== undefined) return { rank: 0, value: Number(cell.dataset.v) };
  return cell.textContent ? { rank: 1, value: cell.textContent } : { rank: 2, value: "" };
}

function compareKeys(a, b, direction) {
  if (a.rank === 2 || b.rank === 2) return a.rank - b.rank;
  return direction * (a.rank - b.rank || (a.rank === 0 ? a.value - b.value : collator.compare(a.value, b.value)));
}

class SortableTable {
  constructor(box) {
    this.body = box.querySelector("tbody");
    this.headings = [...box.querySelectorAll("thead th")];
    this.rows = [...this.body.rows, ...(box.querySelector("template")?.content.children ?? [])];
    this.limit = this.body.rows.length;
    this.filter = box.querySelector(".controls input");
    this.status = box.querySelector(".controls [role=status]");
    this.more = box.querySelector(".controls .more");
    this.headings.forEach((heading, column) => heading.addEventListener("click", () => this.sort(column)));
    if (!this.filter) return;
    this.filter.hidden = false;
    this.filter.addEventListener("input", () => this.show());
    this.more.hidden = this.limit === this.rows.length;
    this.more.addEventListener("click", () => {
      this.limit = Infinity;
      this.show();
    });
  }

  // The sort is stable, so the column sorted before breaks ties.
  sort(column) {
    const direction = this.headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const heading of this.headings) heading.removeAttribute("aria-sort");
    this.headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    this.rows = this.rows
      .map((row) => [sortKey(row.cells[column]), row])
      .sort(([a], [b]) => compareKeys(a, b, direction))
      .map(([, row]) => row);
    this.show();
  }

  matches() {
    const words = this.filter?.value.toLowerCase().split(/\s+/).filter(Boolean) ?? [];
    if (!words.length) return this.rows;
    return this.rows.filter((row) => {
      const text = [row.title, ...Array.from(row.cells, (cell) => cell.textContent)].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }

  show(wanted) {
    const matches = this.matches();
    const shown = matches.filter((row, index) => index < this.limit || row === wanted);
    const fragment = document.createDocumentFragment();
    for (const row of shown) fragment.append(row);
    this.body.replaceChildren(fragment);
    if (!this.status) return;
    const count = (rows) => rows.length.toLocaleString("en");
    const part = shown.length < matches.length ? `${count(shown)} of ` : "";
    const whole = matches.length < this.rows.length ? ` out of ${count(this.rows)} match “${this.filter.value}”` : "";
    this.status.textContent = `${part}${count(matches)} ${matches.length === 1 ? "row" : "rows"}${whole}`;
    this.more.hidden = !part;
  }

  // Puts a row on the page, so that a link can lead to it.
  reveal(id) {
    const row = this.rows.find((candidate) => candidate.id === id);
    if (!row) return;
    if (this.filter) this.filter.value = "";
    this.show(row);
  }
}

const tables = Array.from(document.querySelectorAll(".sortable"), (box) => new SortableTable(box));

document.addEventListener("click", (event) => {
  const id = event.target.closest("a[href^='#point-']")?.hash.slice(1);
  if (id && !document.getElementById(id)) tables.forEach((table) => table.reveal(id));
});

// Paper cannot be unfolded, so short lists are opened for it.
const MOST_LINES_PRINTED = 24;
let unfolded = [];
window.addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")].filter(
    (details) => details.querySelectorAll("br, li").length <= MOST_LINES_PRINTED,
  );
  for (const details of unfolded) details.open = true;
});
window.addEventListener("afterprint", () => {
  for (const details of unfolded) details.open = false;
});
