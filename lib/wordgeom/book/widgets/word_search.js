const MEASURES = { self_sim: "SelfSim", mev: "MEV" };
const UNDEFINED = 255;
const FRAME = { left: 40, right: 330, top: 28, bottom: 212 };

for (const model of data.models) {
  for (const name in MEASURES) model.values[name] = atob(model.values[name]);
}
let word = data.examples[0];

const search = html("input", {
  type: "search",
  value: word,
  autocapitalize: "off",
  spellcheck: "false",
  oninput: look,
  onkeydown: (event) => event.key === "Enter" && matches.querySelector("button")?.click(),
});
const matches = html("div", { class: "matches" });
const adjusted = html("input", { type: "checkbox", onchange: draw });
const heading = html("p", { class: "heading", "aria-live": "polite" });
const charts = html("div", { class: "charts" });
const readout = html("p", { class: "readout", "aria-live": "polite" });
const switches = data.models.map((model) => {
  const onchange = (event) => {
    model.on = event.target.checked;
    draw();
  };
  return html(
    "label",
    {},
    html("input", { type: "checkbox", checked: model.on, onchange }),
    html("span", { class: "swatch", style: `background: ${model.colour}` }),
    model.label,
  );
});

root.append(
  html("div", { class: "controls" }, html("label", {}, "Word", search)),
  matches,
  heading,
  charts,
  readout,
  html("div", { class: "controls" }, switches),
  html("div", { class: "controls" }, html("label", {}, adjusted, "Subtract what random words score")),
);
offer(data.examples, "Try");
draw();

function look() {
  const typed = search.value.trim().normalize("NFC");
  if (!typed) return offer(data.examples, "Try");
  if (data.words.includes(typed)) {
    word = typed;
    draw();
  }
  const start = typed.toLowerCase();
  const found = data.words.filter((known) => known.toLowerCase().startsWith(start));
  found.sort((one, other) => (other === typed) - (one === typed));
  offer(found.slice(0, 8), found.length ? "Matches" : `No measured word starts with “${typed}”.`);
}

function offer(words, lead) {
  const choose = (chosen) => () => {
    search.value = word = chosen;
    draw();
  };
  const buttons = words.map((text) => html("button", { type: "button", onclick: choose(text) }, text));
  matches.replaceChildren(html("span", {}, lead), ...buttons);
}

function curve(model, measure) {
  const first = data.words.indexOf(word) * model.layers.length;
  return model.layers.flatMap((layer, place) => {
    const code = model.values[measure].charCodeAt(first + place);
    const baseline = adjusted.checked ? model.baselines[measure][place] : 0;
    return code === UNDEFINED ? [] : [{ layer, value: (code - 100) / 100 - baseline }];
  });
}

function draw() {
  const contexts = data.contexts[data.words.indexOf(word)].toLocaleString("en");
  heading.replaceChildren(html("strong", {}, word), ` occurs in ${contexts} sentences.`);
  charts.replaceChildren(...Object.keys(MEASURES).map(chart));
  readout.textContent = "Point at a dot to read its value.";
}

function chart(measure) {
  const models = data.models.filter((model) => model.on);
  const curves = models.map((model) => curve(model, measure));
  const depths = new Set(models.map((model) => model.depth));
  const [depth] = depths.size === 1 ? depths : [];
  const lowest = Math.floor(4 * Math.min(0, ...curves.flat().map((point) => point.value))) / 4;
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

  models.forEach((model, index) => {
    const at = (point) => [x(point.layer / model.depth), y(point.value)];
    const points = curves[index].map(at).join(" ");
    parts.push(svg("polyline", { points, class: "curve", stroke: model.colour }));
    for (const point of curves[index]) {
      const [cx, cy] = at(point);
      const said = `${model.label}, layer ${point.layer}: ${title} ${decimal(point.value)}`;
      const mark = { cx, cy, r: 3, fill: model.colour, class: "mark", "aria-label": said };
      parts.push(svg("circle", { ...mark, ...pointedAt(() => (readout.textContent = said)) }));
    }
  });
  return svg("svg", { viewBox: "0 0 344 254", "aria-label": `${title} of ${word}` }, parts);
}
