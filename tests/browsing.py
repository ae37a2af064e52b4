"""The built site, served on the loopback address and read by a headless Chromium."""

import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

SITE = Path(os.environ.get("WORDGEOM_SITE") or Path(__file__).parents[1] / "_build" / "html")
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 800}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def served(folder):
    """Below a prefix, as on GitHub Pages."""
    handler = partial(Quiet, directory=folder.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{folder.name}/"
        finally:
            server.shutdown()


@contextmanager
def chromium():
    """One that is on the path, or else Playwright's own."""
    names = ("chromium", "google-chrome", "chromium-browser")
    path = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


def watched_page(browser, address, **context):
    """A page, and the list that collects its errors. A request to another host is stopped."""
    page, faults = browser.new_context(base_url=address, **context).new_page(), []

    def refuse(route):
        faults.append(f"a request to {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(address), refuse)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("response", lambda reply: reply.status >= 400 and faults.append(reply.url))
    return page, faults


def open_page(page, path):
    page.goto(path)
    page.evaluate("async () => { await window.MathJax?.startup?.promise; }")
