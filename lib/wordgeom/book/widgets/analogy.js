// `data.matrix` holds a signed byte for each dimension of each word.
const bytes = Int8Array.from(atob(data.matrix), (letter) => letter.charCodeAt(0));
const width = bytes.length / data.words.length;
const vectors = data.words.map((_, row) => unit(Float64Array.from(bytes.subarray(row * width, (row + 1) * width))));

const boxes = ["Take", "minus", "plus"].map((label) => wordBox(label, changed));
const allowed = html("input", { type: "checkbox", onchange: changed });
const heading = html("p", { class: "heading" });
const bars = html("div", { class: "bars", "aria-live": "polite" });
const examples = data.questions.map(([a, b, c]) =>
  button(`${b} − ${a} + ${c}`, () => {
    ask({ a, b, c });
    changed();
  }),
);

root.append(
  html("div", { class: "controls" }, boxes.map((box) => box.node)),
  ...boxes.map((box) => box.matches),
  html("div", { class: "controls" }, html("label", {}, allowed, "Let the question's own words be answers")),
  heading,
  bars,
  html("div", { class: "matches" }, html("span", {}, "Try"), examples),
);

const [a, b, c] = data.questions[0];
const remember = keptInAddress({ a, b, c, own: "barred" }, (state) => {
  ask(state);
  allowed.checked = state.own === "allowed";
  draw();
}, ["a", "b", "c"]);

function ask({ a, b, c }) {
  [b, a, c].forEach((word, index) => boxes[index].set(word));
}

function changed() {
  draw();
  const [b, a, c] = boxes.map((box) => box.text());
  remember({ a, b, c, own: allowed.checked ? "allowed" : "barred" });
}

function draw() {
  const asked = boxes.map((box) => box.word());
  heading.replaceChildren();
  bars.replaceChildren();
  if (!asked.every(Boolean)) return;
  const [b, a, c] = asked.map((word) => vectors[data.words.indexOf(word)]);
  const target = unit(b.map((value, i) => value - a[i] + c[i]));
  const answers = data.words
    .map((word, row) => ({ word, own: asked.includes(word), cosine: dot(vectors[row], target) }))
    .filter(({ own }) => allowed.checked || !own)
    .sort((one, other) => other.cosine - one.cosine);
  heading.append(`${asked[1]} is to ${asked[0]} as ${asked[2]} is to `, html("strong", {}, answers[0].word), ".");
  bars.append(...answers.slice(0, 5).map(({ word, own, cosine }) => bar(word, cosine, own ? "#888" : "#0072B2", own ? "in the question" : "")));
}
