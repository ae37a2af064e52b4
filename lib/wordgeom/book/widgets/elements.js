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

const decimal = (value, places = 2) => value.toFixed(places).replace("-", "−");

// A mark answers the mouse, a finger and the keyboard alike.
const pointedAt = (act) => ({ tabindex: 0, onmouseenter: act, onfocus: act, onclick: act });

// The book's theme turns the page on the arrow keys.
root.addEventListener("keydown", (event) => {
  if (event.key.startsWith("Arrow")) event.stopPropagation();
});
