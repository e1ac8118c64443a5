for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[heading.cellIndex].textContent.split(" ± ")[0].replace(/^[<>≤≥]=?/, "").replace(/%$/, "").replace(/^(-?\d+),(\d+)$/, "$1.$2");
    const order = (a, b) => !a - !b || sign * (a - b || a.localeCompare(b));  // blanks go last
    body.append(...[...body.rows].sort((a, b) => order(text(a), text(b))));
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  });
}

// A trade-off is a row of the front's table, and a path over each picture of the front.
const table = document.getElementById("tradeoffs"), tip = document.getElementById("tip");
const rows = table ? [...table.tBodies[0].rows] : [];
const overlays = [...document.querySelectorAll(".traces")];
let current = null;

function light(index) {
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  tip.hidden = true;
  current = index;
  if (index === null) return;
  for (const group of [rows, ...overlays.map((o) => o.children)]) group[index].classList.add("lit");
}

function tell(index, x, y) {
  light(index);
  const row = rows[index], lines = tip.querySelector("dl"), trial = row.cells[0].textContent;
  const noun = table.rows[0].cells[0].textContent === "row" ? "Row" : "Trial";
  const titles = [trial && `${noun} ${trial}`, row.matches(".chosen") && "the answer"];
  tip.querySelector("b").textContent = titles.filter(Boolean).join(", ");
  lines.replaceChildren();
  for (const cell of [...row.cells].slice(1)) {
    const name = document.createElement("dt"), value = document.createElement("dd");
    name.textContent = table.rows[0].cells[cell.cellIndex].querySelector("span").textContent;
    value.textContent = cell.textContent;
    if (cell.cellIndex === 1 + +table.dataset.goals) name.className = value.className = "first";
    lines.append(name, value);
  }
  tip.hidden = false;
  const { width, height } = tip.getBoundingClientRect(), room = document.documentElement.clientWidth;
  const beside = x + width + 20 < room ? x + 14 : x - width - 14;
  tip.style.left = `${Math.max(beside, 4)}px`;
  tip.style.top = `${Math.max(Math.min(y + 14, innerHeight - height - 4), 4)}px`;
}

function tellAt(overlay, index) {
  const { x, y } = overlay.children[index].getPointAtLength(0).matrixTransform(overlay.getScreenCTM());
  tell(index, x, y);
}

rows.forEach((row, index) => row.addEventListener("pointerenter", () => light(index)));
table?.addEventListener("pointerleave", () => light(null));
const chosen = rows.findIndex((row) => row.matches(".chosen"));
if (table) {  // the answer starts in view
  const box = table.parentNode, row = rows[chosen];
  if (row.offsetTop + row.offsetHeight > box.clientHeight) box.scrollTop = row.offsetTop - box.clientHeight / 2;
}
for (const overlay of overlays) {
  const paths = [...overlay.children];
  const point = ({ target, clientX, clientY }) =>
    paths.includes(target) ? tell(paths.indexOf(target), clientX, clientY) : light(null);
  overlay.addEventListener("pointermove", point);
  overlay.addEventListener("click", point);
  overlay.addEventListener("pointerleave", (event) => event.pointerType === "touch" || light(null));
  overlay.addEventListener("focus", () => overlay.matches(":active") || tellAt(overlay, current ?? chosen));
  overlay.addEventListener("blur", () => light(null));
  overlay.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") light(null);
    if (!step) return;
    event.preventDefault();
    tellAt(overlay, ((current ?? chosen) + step + rows.length) % rows.length);
  });
}
// The tip is placed on the screen, so it must follow its point or go.
addEventListener("scroll", () => {
  if (!tip.hidden) overlays.includes(document.activeElement) ? tellAt(document.activeElement, current) : light(null);
}, true);
