import bz2
import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from wordgeom import WordgeomError, fetch
from wordgeom.text import downloads
from wordgeom.text.downloads import PinnedFile, obtain

CONTENT = b"pinned bytes\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The path that a loopback server offers as the manifest's only file."""
    (tmp_path / "web").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "web")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/a.txt"
        pinned = PinnedFile("toy/a.txt", url, hashlib.sha256(CONTENT).hexdigest(), 13, "CC0")
        monkeypatch.setattr(downloads, "manifest", lambda: {pinned.path: pinned})
        monkeypatch.delenv("WORDGEOM_DATA", raising=False)
        yield tmp_path / "web" / "a.txt"
        server.shutdown()


@pytest.fixture
def mirror(served, tmp_path, monkeypatch):
    (tmp_path / "mirror" / "toy").mkdir(parents=True)
    monkeypatch.setenv("WORDGEOM_DATA", str(tmp_path / "mirror"))
    return tmp_path / "mirror" / "toy"


def test_a_file_is_downloaded_once(served):
    served.write_bytes(CONTENT)
    assert [found.state for found in fetch()] == ["not fetched"]
    assert [found.state for found in fetch("toy")] == ["cached"]
    served.unlink()
    assert obtain("toy/a.txt").read_bytes() == CONTENT


def test_a_missing_file_says_which_from_where_and_what_to_do(served):
    with pytest.raises(WordgeomError, match=r"(?s)toy/a.txt from http://127.*404.*WORDGEOM_DATA"):
        obtain("toy/a.txt")


def test_a_changed_download_is_not_kept(served):
    served.write_bytes(b"something else")
    with pytest.raises(WordgeomError, match="checksum"):
        obtain("toy/a.txt")
    assert fetch()[0].state == "not fetched"


@pytest.mark.parametrize(("name", "pack"), [("a.txt", bytes), ("a.txt.bz2", bz2.compress)])
def test_the_mirror_comes_first_and_is_checked(mirror, name, pack):
    (mirror / name).write_bytes(pack(b"something else"))
    with pytest.raises(WordgeomError, match="checksum"):
        obtain("toy/a.txt")
    (mirror / name).write_bytes(pack(CONTENT))
    assert obtain("toy/a.txt").read_bytes() == CONTENT
    assert fetch()[0].state == "mirrored"
