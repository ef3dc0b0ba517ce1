const COLORS = ["#2b6fd6", "#e07b1a", "#219a6b", "#a052c8", "#c23b5a", "#7a8494"];

// Names reach the page only as text nodes and attribute values.
function make(tag, attributes, ...children) {
  const drawn = ["svg", "line", "polyline", "circle", "text", "title"].includes(tag);
  const node = document.createElementNS(`http://www.w3.org/${drawn ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(3)) node.append(child);
  return node;
}
const card = (heading, ...content) => make("section", {}, make("h3", {}, heading), content);
const note = text => make("p", {}, text);
const part = heading => document.body.append(make("h2", {}, heading));
const row = (least, ...cards) => document.body.append(make("div", { class: "row", style: `--least: ${least}px` }, cards));
const picture = (jpeg, alt) => make("img", { src: `data:image/jpeg;base64,${jpeg}`, alt });
const short = value => value !== 0 && Math.abs(value) < 1e-3 ? value.toExponential(1) : String(+value.toPrecision(Math.abs(value) < 1e3 ? 4 : 6));
const capital = text => /^[a-z][A-Z]/.test(text) ? text : text[0].toUpperCase() + text.slice(1);
const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;

function begin(title, subtitle) {
  document.title = title;
  document.body.append(make("h1", {}, title), note(subtitle));
}

function clickable(node, action) {
  node.setAttribute("role", "button");
  node.tabIndex = 0;
  node.onclick = action;
  node.onkeydown = event => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    action();
  };
  return node;
}

// Round values that span these.
function ticks(values, smallestStep = 0) {
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  const span = high - low || Math.abs(high) / 10 || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 4));
  const step = Math.max([1, 2, 5, 10].map(n => n * unit).find(n => n >= span / 5), smallestStep);
  const first = Math.floor(low / step) - (low === high && low > 0 && !smallestStep ? 1 : 0);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, i) => (first + i) * step);
}

// A series is [name, [[x, y, remark]]]. `diagonal` gives both axes one range, and draws y = x.
function chart(heading, across, series, { fromZero, whole, diagonal, dots, remark } = {}) {
  const lines = series
    .map(([name, points]) => [name, points.filter(([x, y]) => Number.isFinite(x) && Number.isFinite(y))])
    .filter(([, points]) => points.length);
  if (!lines.length) return [];
  const all = axis => lines.flatMap(([, points]) => points.flatMap(point => diagonal ? point.slice(0, 2) : point[axis]));
  const xs = ticks(all(0), whole ? 1 : 0);
  const ys = ticks(all(1).concat(fromZero ? 0 : []));
  const x = value => 48 + 285 * (value - xs[0]) / (xs.at(-1) - xs[0]);
  const y = value => 150 - 140 * (value - ys[0]) / (ys.at(-1) - ys[0]);
  const color = i => COLORS[i % COLORS.length];
  return card(heading, remark ? note(remark) : "",
    make("div", { class: "legend" }, lines.map(([name], i) => make("span", { style: `color: ${color(i)}` }, `● ${name}`))),
    make("svg", { viewBox: "0 0 350 184", role: "img", "aria-label": `${heading} by ${across}` },
      ys.map(v => [make("line", { x1: 48, x2: 333, y1: y(v), y2: y(v), stroke: "var(--line)" }),
                   make("text", { x: 43, y: y(v) + 4, "text-anchor": "end" }, short(v))]),
      xs.map(v => make("text", { x: x(v), y: 165, "text-anchor": "middle" }, short(v))),
      make("text", { x: 190, y: 180, "text-anchor": "middle" }, across),
      diagonal ? make("line", { x1: 48, y1: 150, x2: 333, y2: 10, stroke: "var(--soft)", "stroke-dasharray": 4 }) : "",
      lines.map(([name, points], i) => [
        dots ? "" : make("polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), fill: "none", stroke: color(i),
                                       "stroke-width": 1.8, "stroke-dasharray": i < COLORS.length ? "none" : "5 3" }),
        points.map(([a, b, more]) => make("circle", { cx: x(a), cy: y(b), r: 2.6, opacity: dots ? 0.5 : 1, fill: points.length > 40 && !dots ? "transparent" : color(i) },
                                          make("title", {}, `${name}: ${short(b)}\n${across}: ${short(a)}${more ? `\n${more}` : ""}`)))])));
}

// Files count epochs from 0, and people from 1.
const byEpoch = (epochs, read) => epochs.map(e => [e.epoch + 1, read(e)]);

// A column is [heading, format]; one without a format holds text. Clicking a heading sorts, and
// clicking a row calls `choose` with its cells, of which those beyond the columns are not shown.
function list(columns, rows, { choose, whole } = {}) {
  const body = make("tbody", {});
  const search = make("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const kind = i => ({ class: columns[i][1] ? "" : "text" });
  const draw = () => body.replaceChildren(...rows
    .filter(cells => cells.slice(0, columns.length).join("\n").toLowerCase().includes(search.value.toLowerCase()))
    .map(cells => {
      const line = make("tr", {}, columns.map(([, format = String], i) => make("td", kind(i), format(cells[i]))));
      return choose ? clickable(line, () => choose(cells)) : line;
    }));
  const headings = columns.map(([heading], i) => {
    const cell = make("th", kind(i), heading);
    let direction = -1;
    cell.onclick = () => {
      direction = -direction;
      rows.sort((a, b) => direction * ((a[i] > b[i]) - (a[i] < b[i])));
      draw();
    };
    return cell;
  });
  search.oninput = draw;
  draw();
  return [rows.length > 20 ? search : "",
          make("div", { class: whole ? "list whole" : "list" }, make("table", {}, make("thead", {}, make("tr", {}, headings)), body))];
}
