// The search page: a term's definition first, then the page that teaches it, a page of that name, chapters, the manual and the rest.

// This runs before Sphinx's own handler, which starts the search.
document.addEventListener("DOMContentLoaded", () => {
  const query = (new URLSearchParams(location.search).get("q") ?? "").trim().toLowerCase();
  const stems = (text) => splitQuery(text.toLowerCase()).map((word) => `${new Stemmer().stemWord(word)} `).join("");
  const asked = stems(query);
  const begins = (text) => asked && stems(text).startsWith(asked);
  const named = (test) => DEFINITIONS.find((entry) => entry.names.some(test));
  const entry =
    DEFINITIONS.find(({ names }) => names[0].toLowerCase() === query) ??
    named((name) => name.toLowerCase() === query) ??
    DEFINITIONS.find(({ names }) => stems(names[0]) === asked) ??
    named((name) => stems(name) === asked) ??
    DEFINITIONS.find(({ names }) => begins(names[0]));

  const searchTerms = Search.performTermsSearch;
  Search.performTermsSearch = (...given) => {
    const { terms, titleterms, docnames, titles, filenames } = Search._index;
    // Sphinx looks words up in plain objects, where "constructor" would find a function and stop the search.
    const bare = Object.create(null, { hasOwnProperty: { value: Object.prototype.hasOwnProperty } });
    for (const table of [terms, titleterms]) Object.setPrototypeOf(table, bare);
    // The index lacks names such as "5%", so a definition's pages are added to the hits.
    const defined = (entry?.pages ?? []).map(([page, anchor]) => {
      const file = docnames.indexOf(page);
      return [page, titles[file], anchor, null, 0, filenames[file]];
    });
    return [...searchTerms(...given), ...defined];
  };

  Scorer.score = ([page, title, anchor, , score]) => {
    const place = entry?.pages.findIndex(([own, at]) => own === page && at === anchor) ?? -1;
    if (place >= 0) return 4000 - place;
    if (!anchor && begins(title)) return 3000 - title.length;
    return (page.startsWith("notebooks/") ? 2000 : page.startsWith("book/manual/") ? 1000 : 0) + score;
  };

  // An excerpt shows only what the page shows. From disk, a browser lets no page read another.
  DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";
  const htmlToText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const hidden of page.querySelectorAll("details.hide, noscript, #jb-print-docs-body, .bd-header-article")) hidden.remove();
    return htmlToText(page.documentElement.outerHTML, anchor);
  };

  if (!entry) return;
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const card = element("p", { className: "definition" });
  card.append(element("a", { className: "term", href: entry.address, textContent: entry.names[0] }), entry.text);
  document.getElementById("search-results").before(card);
});
