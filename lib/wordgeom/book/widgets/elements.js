// Text always goes in as a text node, so a word is never read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const button = (text, onclick) => html("button", { type: "button", onclick }, text);
const decimal = (value, places = 2) => value.toFixed(places).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (u, v) => u.reduce((total, value, i) => total + value * v[i], 0);
const mean = (vectors) => vectors[0].map((_, i) => sum(vectors.map((v) => v[i])) / vectors.length);

function unit(vector) {
  const length = Math.hypot(...vector);
  return vector.map((value) => value / length);
}

// A named number, beside a bar that is full at 1.
function bar(name, value, colour, note = "") {
  const width = Number.isNaN(value) ? 0 : 100 * clamp(value, 0, 1);
  return html(
    "div",
    { class: "bar" },
    html("span", {}, name, note && html("small", {}, ` ${note}`)),
    html("span", { class: "track" }, html("span", { style: `width: ${width}%; background: ${colour}` })),
    html("span", { class: "value" }, Number.isNaN(value) ? "none" : decimal(value)),
  );
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const onArrows = (act) => (event) => {
  if (!ARROWS[event.key] || event.altKey || event.metaKey) return; // those are Back and Forward
  event.preventDefault();
  act(...ARROWS[event.key]);
};

// The book's theme turns the page on the arrow keys.
root.addEventListener("keydown", (event) => ARROWS[event.key] && event.stopPropagation());

function distanceFromPointer(element, event) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
}

// A chart is one stop for Tab. The arrow keys move among its rows of marks, and a click or a tap picks the nearest.
// A mouse previews the nearest mark, until one has been picked. `show(mark, isPicked)` is told of both.
function browsable(chart, rowsOfMarks, show) {
  let [row, place, picked, mouse] = [0, 0];
  function go(toRow, toPlace, isPicked = true) {
    const rows = rowsOfMarks();
    if (!rows.length) return;
    row = clamp(toRow, 0, rows.length - 1);
    place = clamp(toPlace, 0, rows[row].length - 1);
    root.querySelector(".followed")?.classList.remove("followed");
    rows[row][place].classList.add("followed");
    if (isPicked) picked = rows[row][place];
    show(rows[row][place], isPicked);
  }
  function nearest(event, isPicked) {
    const all = rowsOfMarks().flatMap((marks, r) => marks.map((mark, p) => [distanceFromPointer(mark, event), r, p]));
    if (all.length) go(...all.sort((one, other) => one[0] - other[0])[0].slice(1), isPicked);
  }
  function preview(event) {
    const before = mouse;
    mouse = `${event.clientX} ${event.clientY}`; // the same again means that the page has scrolled
    const isPicked = picked?.isConnected && picked.classList.contains("followed");
    if (event.pointerType === "mouse" && mouse !== before && !isPicked) nearest(event, false);
  }
  const handlers = {
    onfocus: () => chart.matches(":focus-visible") && go(row, place),
    onkeydown: onArrows((across, up) => go(row - up, place + across)),
    onclick: (event) => nearest(event, true),
    onpointermove: preview,
  };
  return Object.assign(filled(chart, { tabindex: 0, role: "application", ...handlers }, []), { pick: go });
}

// A plane whose origin is marked, with points that a pointer or the arrow keys move.
function plane(label, [left, right], [bottom, top]) {
  const scale = 400 / (right - left);
  const at = ([x, y]) => [(x - left) * scale, (top - y) * scale];
  const [x, y] = at([0, 0]);
  const drawing = svg("g");
  const node = svg(
    "svg",
    { viewBox: `0 0 400 ${(top - bottom) * scale}`, class: "plot", role: "group", "aria-label": label },
    drawing,
    svg("path", { d: `M${x - 7},${y} h14 M${x},${y - 7} v14`, stroke: "black", "stroke-width": 1.5 }),
  );
  const grips = [];
  // The rings' targets overlap, and the one on top need not be the nearest.
  function grab(event) {
    const [nearest] = [...grips].sort((one, other) => distanceFromPointer(one, event) - distanceFromPointer(other, event));
    event.preventDefault(); // else the top one takes the focus
    nearest.focus({ preventScroll: true });
    nearest.setPointerCapture(event.pointerId);
  }
  function handle(name, point, moved) {
    const grip = svg("g", { class: "handle", tabindex: 0, role: "application" }, svg("circle", { r: 30 }), svg("circle", { r: 7 }));
    function put(x, y) {
      point.splice(0, 2, clamp(x, left + 0.25, right - 0.25), clamp(y, bottom + 0.25, top - 0.25));
      grip.setAttribute("transform", `translate(${at(point)})`);
      grip.setAttribute("aria-label", `${name}, at ${point.map((value) => decimal(value)).join(", ")}`);
    }
    function drag(event) {
      if (!grip.hasPointerCapture(event.pointerId)) return;
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(node.getScreenCTM().inverse());
      put(left + x / scale, top - y / scale);
      moved();
    }
    const nudge = (across, up) => {
      put(point[0] + across / 4, point[1] + up / 4);
      moved();
    };
    const handlers = {
      onpointerdown: grab,
      onpointermove: drag,
      onkeydown: onArrows(nudge),
      ontouchstart: (event) => event.preventDefault(), // else the finger scrolls the page
    };
    node.append(filled(grip, handlers, []));
    grips.push(grip);
    put(...point);
    return put;
  }
  const line = (from, to, more) => svg("path", { d: `M${at(from)} L${at(to)}`, ...more });
  const circle = (centre, more) => svg("circle", { transform: `translate(${at(centre)})`, ...more });
  return { node, drawing, handle, line, circle };
}

// Calls `restore` now and on Back, with the state in the page's address. It returns what records a new state.
// `typed` names the parts of the state that are words. Each word that was found gets a step of its own.
function keptInAddress(defaults, restore, typed = []) {
  const key = (name) => (data.prefix ?? "") + name;
  let waiting, last, isOurs, isUnfinished;
  function read() {
    clearTimeout(waiting);
    const given = new URLSearchParams(location.search);
    last = Object.fromEntries(Object.entries(defaults).map(([name, value]) => [name, given.get(key(name)) ?? value]));
    isOurs = false;
    restore(last);
  }
  function write(state) {
    const address = new URL(location);
    for (const [name, value] of Object.entries(state)) {
      if (value === defaults[name]) address.searchParams.delete(key(name));
      else address.searchParams.set(key(name), value);
    }
    address.hash = root.id;
    if (address.search === location.search) return;
    const edited = typed.filter((name) => state[name] !== last[name]);
    // Most letters are words of the corpus too, but one that is typed on or deleted was not meant.
    const wasLetter = edited.some((name) => last[name].length === 1 && last[name].startsWith(state[name].slice(0, 1)));
    history[isOurs && (isUnfinished || wasLetter) ? "replaceState" : "pushState"](null, "", address);
    isUnfinished = edited.some((name) => !data.words.includes(state[name]));
    [last, isOurs] = [state, true];
  }
  read();
  if (!root.closest(".bd-article")) return () => {}; // in JupyterLab, the address is not ours
  addEventListener("popstate", read);
  return (state) => {
    clearTimeout(waiting);
    waiting = setTimeout(write, 500, state); // so that Back does not stop at every step of a slider
  };
}
