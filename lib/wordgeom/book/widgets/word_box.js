// What a phone or a word processor makes of a word is the same word.
const plain = (text) => text.replace(/[‘’ʼ´`]/g, "'").replace(/[“”]/g, '"').normalize("NFKC").replace(/[‐‑–—−]/g, "-");

function edits(one, other) {
  let above = [...Array(other.length + 1).keys()];
  for (let i = 0; i < one.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < other.length; j++) row.push(Math.min(above[j + 1] + 1, row[j] + 1, above[j] + (one[i] !== other[j])));
    above = row;
  }
  return above[other.length];
}

// A box for one of `data.words`, which come commonest first. Its `word()` is undefined for any other text.
function wordBox(label, changed, examples = []) {
  const plainWords = data.words.map(plain);
  const lowerWords = plainWords.map((word) => word.toLowerCase());
  const input = html("input", {
    type: "search",
    autocapitalize: "off",
    autocorrect: "off",
    spellcheck: "false",
    oninput: () => choose(input.value),
  });
  const matches = html("div", { class: "matches", "aria-live": "polite" });
  let word;

  function offer(lead, words) {
    const pick = (text) => () => {
      choose(text);
      input.focus({ preventScroll: true }); // the button is gone
    };
    matches.replaceChildren(...(lead ? [html("span", {}, lead)] : []), ...words.map((text) => button(text, pick(text))));
  }

  function set(text) {
    if (input.value !== text) input.value = text;
    const typed = text.trim().normalize("NFC");
    const lower = plain(typed).toLowerCase();
    const places = [data.words.indexOf(typed), plainWords.indexOf(plain(typed)), lowerWords.indexOf(lower)];
    word = data.words[places.find((place) => place >= 0)];
    if (word || !typed) {
      const others = [...data.words.filter((_, i) => lowerWords[i] === lower), ...examples].filter((other) => other !== word);
      return offer(others.length && "Try", [...new Set(others)]);
    }
    const distance = (known) => (known.startsWith(lower) ? 0 : Math.abs(known.length - lower.length) > 2 ? 3 : edits(known, lower));
    const near = lowerWords.map((known, i) => [distance(known), data.words[i]]).filter(([away]) => away <= 2);
    near.sort((one, other) => one[0] - other[0]);
    offer(`“${typed}” is not among these ${data.words.length.toLocaleString("en")} words.${near.length ? " Nearest:" : ""}`, near.slice(0, 6).map(([, text]) => text));
  }

  function choose(text) {
    set(text);
    changed();
  }

  return { node: html("label", {}, label, input), matches, set, word: () => word, text: () => input.value.trim() };
}
