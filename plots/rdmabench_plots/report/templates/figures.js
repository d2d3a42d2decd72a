// Shows the values of the mark that is nearest to the pointer, or that the arrow keys have reached.

const REACH_PIXELS = 28;
// Marks this close cannot be told apart by pointing, so they are read out together.
const OVERLAP_PIXELS = 1.5;
const MOST_READ_TOGETHER = 4;

class ReadableFigure {
  constructor(frame) {
    this.frame = frame;
    this.cursor = frame.querySelector(".cursor");
    this.readout = frame.querySelector(".readout");
    this.current = -1;
    frame.addEventListener("pointermove", (event) => this.point(event));
    frame.addEventListener("pointerdown", (event) => this.point(event));
    frame.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.hide());
    frame.addEventListener("focus", () => frame.matches(":focus-visible") && this.step(Math.max(this.current, 0)));
    frame.addEventListener("blur", () => this.hide());
    frame.addEventListener("keydown", (event) => this.press(event));
  }

  // Parsed on first use, which keeps a large page quick to open.
  get marks() {
    this.parsed ??= JSON.parse(this.frame.querySelector("script").textContent).map(
      ([x, y, width, height, series, lines]) => ({ x, y, width, height, series, lines }),
    );
    return this.parsed;
  }

  point(event) {
    const box = this.frame.getBoundingClientRect();
    const [x, y] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    const distances = this.marks.map((mark) =>
      Math.hypot(
        Math.max(Math.abs(mark.x - x) - mark.width / 2, 0) * box.width,
        Math.max(Math.abs(mark.y - y) - mark.height / 2, 0) * box.height,
      ),
    );
    const least = distances.reduce((a, b) => Math.min(a, b), Infinity);
    if (least > REACH_PIXELS) return this.hide();
    this.current = distances.indexOf(least);
    const nearest = this.marks[this.current];
    const overlaps = (mark) =>
      mark !== nearest &&
      mark.series !== nearest.series &&
      Math.hypot((mark.x - nearest.x) * box.width, (mark.y - nearest.y) * box.height) < OVERLAP_PIXELS;
    this.show([nearest, ...this.marks.filter(overlaps)]);
  }

  press(event) {
    if (event.key === "Escape") return this.hide();
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const targets = {
      ArrowRight: () => this.current + 1,
      ArrowLeft: () => this.current - 1,
      ArrowDown: () => this.inNeighbouringSeries(1),
      ArrowUp: () => this.inNeighbouringSeries(-1),
      Home: () => 0,
      End: () => this.marks.length - 1,
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    this.step(targets[event.key]());
  }

  // The mark at the same place along the next series, or the one before.
  inNeighbouringSeries(direction) {
    const series = this.marks[Math.max(this.current, 0)].series;
    const first = (wanted) => this.marks.findIndex((mark) => mark.series === wanted);
    const start = first(series + direction);
    if (start < 0) return this.current;
    const length = this.marks.filter((mark) => mark.series === series + direction).length;
    return start + Math.min(this.current - first(series), length - 1);
  }

  step(index) {
    this.current = Math.min(Math.max(index, 0), this.marks.length - 1);
    this.show([this.marks[this.current]]);
    this.readout.scrollIntoView({ block: "nearest" });
  }

  show(marks) {
    const blocks = marks.slice(0, MOST_READ_TOGETHER).map((mark) => mark.lines);
    if (marks.length > blocks.length) blocks.push([`and ${marks.length - blocks.length} more here: use the arrow keys`]);
    this.readout.replaceChildren(...blocks.map(paragraphOf));
    const [{ x, y, width, height }] = marks;
    const percent = (share) => `${100 * share}%`;
    Object.assign(this.cursor.style, { left: percent(x), top: percent(y) });
    Object.assign(this.cursor.style, { width: width ? percent(width) : "", height: height ? percent(height) : "" });
    this.cursor.classList.toggle("area", width > 0);
    // The text opens towards the middle of the figure, so that it stays on the page.
    Object.assign(this.readout.style, {
      left: x <= 0.5 ? percent(x + width / 2) : "",
      right: x > 0.5 ? percent(1 - x + width / 2) : "",
      top: y <= 0.5 ? percent(y) : "",
      bottom: y > 0.5 ? percent(1 - y) : "",
    });
    this.cursor.hidden = this.readout.hidden = false;
  }

  hide() {
    this.cursor.hidden = this.readout.hidden = true;
  }
}

function paragraphOf(lines) {
  const paragraph = document.createElement("p");
  for (const line of lines) paragraph.appendChild(document.createElement("span")).textContent = line;
  return paragraph;
}

for (const frame of document.querySelectorAll(".frame[tabindex]")) new ReadableFigure(frame);
