// The search page: a term's definition first, then the page that teaches it, chapters, the manual and the rest.

// This runs before Sphinx's own handler, which starts the search.
document.addEventListener("DOMContentLoaded", () => {
  // Sphinx looks words up in plain objects, where "constructor" would find a function and stop the search.
  const searchTerms = Search.performTermsSearch;
  Search.performTermsSearch = (...given) => {
    const bare = Object.create(null, { hasOwnProperty: { value: Object.prototype.hasOwnProperty } });
    for (const table of [Search._index.terms, Search._index.titleterms]) Object.setPrototypeOf(table, bare);
    return searchTerms(...given);
  };

  // An excerpt shows only what the page shows.
  const htmlToText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const hidden of page.querySelectorAll("details.hide, noscript, #jb-print-docs-body, .bd-header-article")) hidden.remove();
    return htmlToText(page.documentElement.outerHTML, anchor);
  };

  const query = (new URLSearchParams(location.search).get("q") ?? "").trim().toLowerCase();
  // Cutting a stem short makes "isotropy" and "isotropic" one word.
  const stems = (text) => splitQuery(text.toLowerCase()).map((word) => `${new Stemmer().stemWord(word).slice(0, 7)} `).join("");
  const asked = stems(query);
  const named = (test) => DEFINITIONS.find((entry) => entry.names.some(test));
  const entry =
    DEFINITIONS.find(({ names }) => names[0].toLowerCase() === query) ??
    DEFINITIONS.find(({ names }) => stems(names[0]) === asked) ??
    named((name) => stems(name) === asked) ??
    (asked ? named((name) => stems(name).startsWith(asked)) : undefined);

  Scorer.score = ([page, , anchor, , score]) => {
    if (`${page}.html${anchor}` === entry?.address) return 4000 + score;
    if (entry?.pages.includes(page)) return 3000 + score;
    return (page.startsWith("notebooks/") ? 2000 : page.startsWith("book/manual/") ? 1000 : 0) + score;
  };
  if (!entry) return;
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const card = element("p", { className: "definition" });
  card.append(element("a", { className: "term", href: entry.address, textContent: entry.names[0] }), entry.text, " ");
  if (entry.pages.length) card.append(element("a", { className: "more", href: `${entry.pages[0]}.html`, textContent: "Read more" }));
  document.getElementById("search-results").before(card);
});
