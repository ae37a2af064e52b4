const MEASURES = { self_sim: "SelfSim", mev: "MEV" };
const [UNDEFINED, SCALE] = [-32768, 10000];
const FRAME = { left: 40, right: 330, top: 28, bottom: 212 };

for (const model of data.models) {
  for (const name in MEASURES) {
    const bytes = Uint8Array.from(atob(model.values[name]), (letter) => letter.charCodeAt(0));
    model.values[name] = new Int16Array(bytes.buffer);
  }
  model.box = html("input", { type: "checkbox", onchange: changed });
}

const boxes = [wordBox("Word", changed, data.examples), wordBox("Compare with", changed)];
const adjusted = html("input", { type: "checkbox", onchange: changed });
const heading = html("p", { class: "heading", "aria-live": "polite" });
const charts = html("div", { class: "charts" });
const readout = html("p", { class: "readout", "aria-live": "polite" });
const switches = data.models.map(({ box, colour, label }) =>
  html("label", {}, box, html("span", { class: "swatch", style: `background: ${colour}` }), label),
);

root.append(
  html("div", { class: "controls" }, boxes.map((box) => box.node)),
  ...boxes.map((box) => box.matches),
  heading,
  html("div", {}, charts, readout),
  html("div", { class: "controls" }, switches),
  html("div", { class: "controls" }, html("label", {}, adjusted, "Subtract what random words score")),
);

const labels = (models) => models.map((model) => model.label).join("|");
const chosenModels = () => data.models.filter((model) => model.box.checked);
const first = { word: data.examples[0], with: "", models: labels(data.models.filter((model) => model.on)), adjusted: "no" };
const remember = keptInAddress(first, (state) => {
  boxes[0].set(state.word);
  boxes[1].set(state.with);
  for (const model of data.models) model.box.checked = `|${state.models}|`.includes(`|${model.label}|`);
  adjusted.checked = state.adjusted === "yes";
  draw();
}, ["word", "with"]);

function changed() {
  draw();
  const [word, other] = boxes.map((box) => box.text());
  remember({ word, with: other, models: labels(chosenModels()), adjusted: adjusted.checked ? "yes" : "no" });
}

function curve(word, model, measure) {
  const start = data.words.indexOf(word) * model.layers.length;
  return model.layers.flatMap((layer, place) => {
    const code = model.values[measure][start + place];
    const baseline = adjusted.checked ? model.baselines[measure][place] : 0;
    return code === UNDEFINED ? [] : [{ layer, value: code / SCALE - baseline }];
  });
}

function draw() {
  const words = boxes.map((box) => box.word()).filter(Boolean);
  const said = words.flatMap((word, index) => [
    html("strong", {}, word),
    words.length > 1 ? [" (solid)", " (dashed)"][index] : "",
    ` occurs in ${data.contexts[data.words.indexOf(word)].toLocaleString("en")} sentences. `,
  ]);
  heading.replaceChildren(...said);
  charts.replaceChildren(...(words.length ? Object.keys(MEASURES).map((measure) => chart(words, measure)) : []));
  readout.textContent = words.length ? "Tap a point, or use the arrow keys in a chart, to read its value." : "";
}

function chart(words, measure) {
  const models = chosenModels();
  const curves = words
    .flatMap((word, dashed) => models.map((model) => ({ word, dashed, model, points: curve(word, model, measure) })))
    .filter(({ points }) => points.length);
  const depths = new Set(models.map((model) => model.depth));
  const [depth] = depths.size === 1 ? depths : [];
  const lowest = Math.floor(4 * Math.min(0, ...curves.flatMap(({ points }) => points.map((point) => point.value)))) / 4;
  const x = (share) => FRAME.left + share * (FRAME.right - FRAME.left);
  const y = (value) => FRAME.top + ((1 - value) / (1 - lowest)) * (FRAME.bottom - FRAME.top);
  const title = `${MEASURES[measure]}, ${adjusted.checked ? "adjusted" : "raw"}`;
  const text = (left, top, anchor, content, style = "") =>
    svg("text", { x: left, y: top, "text-anchor": anchor, style }, content);

  const parts = [text(x(0.5), 17, "middle", title, "font-weight: bold")];
  for (let value = lowest; value <= 1; value += 0.25) {
    const [y1, y2, stroke] = [y(value), y(value), value ? "#e8e8e8" : "#999"];
    parts.push(svg("line", { x1: FRAME.left, x2: FRAME.right, y1, y2, stroke }));
    parts.push(text(FRAME.left - 6, y1 + 4, "end", decimal(value)));
  }
  const step = depth ? Math.ceil(depth / 6) : 0.25;
  for (let tick = 0; tick <= (depth ?? 1); tick += step) {
    parts.push(text(x(tick / (depth ?? 1)), FRAME.bottom + 17, "middle", String(tick)));
  }
  parts.push(text(x(0.5), FRAME.bottom + 34, "middle", depth ? "layer" : "relative depth"));

  const marks = curves.map(({ word, dashed, model, points }) => {
    const at = (point) => [x(point.layer / model.depth), y(point.value)];
    parts.push(svg("polyline", { points: points.map(at).join(" "), class: dashed ? "curve dashed" : "curve", stroke: model.colour }));
    return points.map((point) => {
      const [cx, cy] = at(point);
      const said = `${word} in ${model.label}, layer ${point.layer}: ${title} ${decimal(point.value)}`;
      return svg("circle", { cx, cy, r: dashed ? 2 : 3, fill: model.colour, class: "mark", "aria-label": said });
    });
  });
  const drawn = svg("svg", { viewBox: "0 0 344 254", "aria-label": `${title}, of ${words.join(" and ")}` }, parts, marks);
  return browsable(drawn, () => marks, (mark) => (readout.textContent = mark.getAttribute("aria-label")));
}
