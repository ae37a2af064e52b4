const SENSES = [
  { colour: "#000000", shape: "M-6,0 a6,6 0 1,0 12,0 a6,6 0 1,0 -12,0" },
  { colour: "#E69F00", shape: "M0,-8 L7,5 L-7,5 Z" },
];
const [WIDTH, HEIGHT] = [420, 300];

const chooser = (choices, redraw) =>
  html("select", { onchange: () => changed(redraw) }, choices.map((choice) => html("option", {}, choice)));
const word = chooser(Object.keys(data.sentences), start);
const model = chooser(Object.keys(data.paths), move);
const layer = html("input", { type: "range", min: 0, max: path().points.length - 1, oninput: () => changed(move) });
const number = html("output");
const legend = html("div", { class: "controls" });
const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "plot" });
const trail = svg("polyline", { class: "trail" });
const readout = html("p", { class: "readout", "aria-live": "polite" });
const cosines = html("p", { class: "cosines" });
let marks, followed, sentence = "";

root.append(
  html(
    "div",
    { class: "controls" },
    html("label", {}, "Word", word),
    html("label", {}, "Model", model),
    html("label", {}, "Layer", layer, number),
  ),
  legend,
  html("div", {}, browsable(plot, () => marks, follow), readout),
  cosines,
);

layer.value = Math.ceil(layer.max / 2);
const state = () => ({ follow: word.value, model: model.value, layer: layer.value, sentence });
let remember; // undefined while the address is first read
remember = keptInAddress(state(), (given) => {
  [word.value, model.value, layer.value] = [given.follow, given.model, given.layer];
  for (const list of [word, model]) list.selectedIndex = Math.max(0, list.selectedIndex);
  start();
  const [, sense, place] = given.sentence.match(/^(\d+)-(\d+)$/) ?? [];
  if (sense) plot.pick(Number(sense), Number(place));
});

function changed(redraw) {
  redraw();
  remember(state());
}

function path() {
  return data.paths[model.value][word.value];
}

// Both axes have one scale, which fits the layer's own points.
function placed(number) {
  const points = path().points[number];
  const reach = Math.max(1e-9, ...points.map(([x, y]) => Math.max(Math.abs(x) / WIDTH, Math.abs(y) / HEIGHT)));
  return points.map(([x, y]) => [WIDTH / 2 + (0.44 * x) / reach, HEIGHT / 2 - (0.44 * y) / reach]);
}

function start() {
  const senses = Object.entries(data.sentences[word.value]);
  const drawn = (sense, more) => svg("path", { d: SENSES[sense].shape, fill: SENSES[sense].colour, ...more });
  marks = senses.map(([, texts], sense) => texts.map((text) => drawn(sense, { class: "mark", "aria-label": text })));
  const key = (sense) => svg("svg", { viewBox: "-9 -9 18 18", class: "key" }, drawn(sense));
  legend.replaceChildren(...senses.map(([name], sense) => html("span", {}, key(sense), name)));
  plot.replaceChildren(trail, ...marks.flat());
  plot.setAttribute("aria-label", `${word.value} in ${marks.flat().length} sentences`);
  [followed, sentence] = [undefined, ""];
  readout.textContent = "Click a mark, or use the arrow keys in the picture, to read a sentence.";
  move();
}

function follow(mark, isPicked) {
  followed = marks.flat().indexOf(mark);
  const parts = mark.getAttribute("aria-label").split(new RegExp(`\\b(${word.value})\\b`, "i"));
  readout.replaceChildren(...parts.map((part, place) => (place % 2 ? html("strong", {}, part) : part)));
  move();
  if (!isPicked) return;
  const sense = marks.findIndex((row) => row.includes(mark));
  sentence = `${sense}-${marks[sense].indexOf(mark)}`;
  remember?.(state());
}

function move() {
  const now = Number(layer.value);
  number.value = now;
  placed(now).forEach(([x, y], index) => (marks.flat()[index].style.transform = `translate(${x}px, ${y}px)`));
  const earlier = followed === undefined ? [] : [...Array(now + 1).keys()];
  trail.setAttribute("points", earlier.map((number) => placed(number)[followed]).join(" "));
  const [same, other] = path().cosines[now].map((value) => decimal(value, 3));
  cosines.textContent = `Mean cosine in layer ${now}: ${same} within a sense, ${other} between senses.`;
}
