// `data.cloud[sentence][word]` is a vector. Every sentence holds every word once.
const shift = [...data.mean];
const { node, drawing, handle, line, circle } = plane("A cloud of vectors, and the origin", [-3, 7], [-3, 3]);
const bars = html("div", { class: "bars", "aria-live": "polite" });
const put = handle("The cloud's mean", shift, draw);
const moveTo = (point) => () => {
  put(...point);
  draw();
};

root.append(node, bars, html("div", { class: "controls" }, button("A ball", moveTo([0, 0])), button("A narrow cone", moveTo([5.5, 0]))));
draw();

function meanOverPairs(vectors) {
  return sum(vectors.flatMap((u, i) => vectors.slice(0, i).map((v) => dot(u, v)))) / ((vectors.length ** 2 - vectors.length) / 2);
}

function draw() {
  const vectors = data.cloud.map((sentence) => sentence.map(([x, y]) => [x + shift[0], y + shift[1]]));
  const units = vectors.map((sentence) => sentence.map(unit));
  const random = meanOverPairs(units.map(mean));
  const byWord = units[0].map((_, word) => meanOverPairs(units.map((sentence) => sentence[word])));
  const self = sum(byWord) / byWord.length;
  const drawn = (colour, opacity) => (v) => [line([0, 0], v, { stroke: colour, opacity }), circle(v, { r: 3, fill: colour })];
  drawing.replaceChildren(
    ...vectors.flatMap((sentence) => sentence.slice(1)).flatMap(drawn("#888", 0.25)),
    ...vectors.map((sentence) => sentence[0]).flatMap(drawn("#D55E00", 0.8)),
  );
  bars.replaceChildren(
    bar("Random words", random, "#888"),
    bar("SelfSim", byWord[0], "#D55E00", "of the orange word"),
    bar("SelfSim", self, "#555", `mean of all ${byWord.length} words`),
    bar("SelfSim, adjusted", self - random, "#0072B2", "that mean minus random words"),
  );
}
