// Enlarges a picture, lets its label be confirmed, changed or dropped, and saves what was decided.
const { labelling } = data;
const BUTTONS_AT_MOST = 30;

const decisions = new Map(labelling?.rows.map(([path, label, drop]) => [path, { label, drop }]));
const earlier = new Map(decisions);
const samples = new WeakMap();
let unsaved = false;

const pathInFile = path => labelling.root && path.startsWith(labelling.root) ? path.slice(labelling.root.length) : path;
const sampleFigures = () => [...document.querySelectorAll("figure.sample")];

function verdictOn({ path, label }) {
  const decision = decisions.get(pathInFile(path));
  if (!decision) return "";
  return decision.drop ? "dropped" : decision.label === label ? "✓ confirmed" : `→ ${decision.label || "nothing"}`;
}

// A sample is { path, jpeg, label, remark }. If it is `proposed`, its label is the model's.
function sampleFigure(sample, ...content) {
  const figure = make("figure", { class: "sample", title: sample.path }, content, make("div", { class: "verdict" }, verdictOn(sample)));
  samples.set(figure, sample);
  return clickable(figure, () => enlarge(figure));
}

function saveCorrections() {
  const cell = text => `"${/^[=+\-@\t\r]/.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
  const rows = [...decisions].filter(([, { unwritten }]) => !unwritten)
    .map(([path, { label, drop }]) => `${cell(path)},${cell(label)},${drop ? "true" : ""}\n`);
  const file = URL.createObjectURL(new Blob(["path,label,drop\n", ...rows], { type: "text/csv" }));
  make("a", { href: file, download: "corrections.csv" }).click();
  unsaved = false;
}

const button = (text, action) => Object.assign(make("button", { type: "button" }, text), { onclick: action });
const tally = make("span", {});
const saveBar = make("div", { class: "bar" }, tally, button("Save corrections.csv", saveCorrections));
const viewer = make("dialog", { tabindex: -1, "aria-label": "The picture and its label" });
addEventListener("beforeunload", event => unsaved && event.preventDefault());

// Without a decision, it goes back to what the page began with.
function decide(sample, decision) {
  const path = pathInFile(sample.path);
  // Tags and numbers are shown in short, so confirming them must not overwrite the data's.
  if (decision?.label === sample.label && !decision.drop && !sample.proposed && labelling.kind !== "class")
    decision = earlier.get(path) ?? { ...decision, unwritten: true };
  decision ??= earlier.get(path);
  decisions.delete(path);
  if (decision) decisions.set(path, decision);
  unsaved = true;
  for (const figure of sampleFigures()) figure.querySelector(".verdict").textContent = verdictOn(samples.get(figure));
  tally.textContent = `${counted(decisions.size, "decision")}. Name the saved file in data_loader.corrections. `;
  document.body.append(saveBar);
}

// The file shows more than the model saw, if the page is opened on the machine that has it.
function original(path) {
  const whole = make("figure", { hidden: "" }, make("img", { src: `file://${path.split("/").map(encodeURIComponent).join("/")}`, alt: "The file" }), note("The file"));
  whole.firstChild.onload = () => whole.hidden = false;
  return whole;
}

function enlarge(figure) {
  const sample = samples.get(figure);
  const all = sampleFigures();
  const place = all.indexOf(figure);
  const move = by => enlarge(all[place + by] ?? figure);
  const settle = (label, drop = false) => { decide(sample, { label, drop }); move(1); };
  const field = make("input", { list: "labels", "aria-label": "Label" });
  field.value = decisions.get(pathInFile(sample.path))?.label ?? sample.label;
  const confirm = () => (field.value.trim() || labelling.kind === "tags") && settle(field.value.trim());
  const toggled = tag => {
    const padded = `, ${field.value}, `;
    return (padded.includes(`, ${tag}, `) ? padded.replace(`, ${tag}, `, ", ") : `${padded}${tag}`).replace(/^(, )+|(, )+$/g, "");
  };
  const choose = name => labelling.kind === "class" ? settle(name) : field.value = toggled(name);
  const offered = labelling.kind === "numbers" || labelling.classes.length > BUTTONS_AT_MOST ? [] : labelling.classes;
  const actions = [
    ["Enter", "Confirm", confirm], ["e", "Type", () => field.select()], ["d", "Drop", () => settle(sample.label, true)],
    ["u", "Undo", () => { decide(sample); move(0); }], ["ArrowLeft", "Back", () => move(-1)], ["ArrowRight", "Skip", () => move(1)],
    ["s", "Save", saveCorrections], ["Escape", "Close", () => viewer.close()]];
  const choices = offered.map((name, i) => [i < 10 ? String((i + 1) % 10) : "", name, () => choose(name)]);
  const buttons = list => make("div", {}, list.map(([key, text, action]) =>
    button(key ? `${text} (${key.replace("ArrowLeft", "←").replace("ArrowRight", "→")})` : text, () => { viewer.focus(); action(); })));
  viewer.replaceChildren(
    make("div", { class: "views" }, sample.jpeg ? make("figure", {}, picture(sample.jpeg, sample.path), note("As the model saw it")) : "", original(sample.path)),
    note(`${place + 1} of ${all.length}: ${sample.path}`),
    make("div", {}, field, ` ${sample.remark ?? ""} `, make("b", {}, verdictOn(sample))), buttons(choices), buttons(actions),
    make("datalist", { id: "labels" }, labelling.kind === "class" ? labelling.classes.map(name => make("option", { value: name })) : []));
  viewer.onkeydown = event => {
    const isOwn = event.key === "Enter" ? event.target.tagName !== "BUTTON" : event.target !== field;
    const action = isOwn && !event.ctrlKey && !event.metaKey && !event.altKey && [...actions, ...choices].find(([key]) => key === event.key)?.[2];
    if (!action) return;
    event.preventDefault();
    action();
  };
  if (!viewer.open) document.body.appendChild(viewer).showModal();
  viewer.focus();
}
