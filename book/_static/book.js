// From disk, a browser opens a download link and saves nothing. Each file has a copy as a script.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  if (link?.protocol !== "file:") return;
  event.preventDefault();
  const site = new URL(document.documentElement.dataset.content_root, location).href;
  const script = document.createElement("script");
  script.src = `${site}_static/downloads/${link.href.slice(site.length)}.js`;
  script.onload = () => {
    const bytes = Uint8Array.from(atob(script.content), (letter) => letter.charCodeAt(0));
    const saved = document.createElement("a");
    saved.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    saved.download = decodeURIComponent(link.pathname.split("/").pop());
    saved.click();
    script.remove();
  };
  document.head.append(script);
});

// The theme's link to a page's source would open it in a new tab.
document.addEventListener("DOMContentLoaded", () => {
  for (const link of document.querySelectorAll("a.btn-download-source-button")) {
    link.removeAttribute("target");
    link.download = "";
  }
});

// On a narrow screen, the page's contents lie over the section that a link leads to.
document.addEventListener("click", (event) => {
  const drawer = event.target.closest("dialog a[href*='#']")?.closest("dialog");
  drawer?.close();
});

// A table that is wider than its frame says so.
document.addEventListener("DOMContentLoaded", () => {
  const sizes = new ResizeObserver((changes) => {
    for (const { target } of changes) target.classList.toggle("wide", target.scrollWidth > target.clientWidth + 1);
  });
  for (const frame of document.querySelectorAll("div.results, .pst-scrollable-table-container")) sizes.observe(frame);
});
