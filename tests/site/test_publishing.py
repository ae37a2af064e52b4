"""What only the workflow builds: links to the repository, and the copies that Colab opens.

The workflow's own commands are run. git takes the repository's address to a local folder.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest
import yaml
from bs4 import BeautifulSoup

from wordgeom.storage.paths import book_sources

pytestmark = [pytest.mark.slow, pytest.mark.posix]
SERVER, REPOSITORY = "https://github.com", "owner/book"
ADDRESS = f"{SERVER}/{REPOSITORY}"
JOBS = yaml.safe_load((book_sources() / ".github/workflows/ci.yml").read_text())["jobs"]


@pytest.fixture
def run(tmp_path):
    environment = os.environ | {
        "GITHUB_SERVER_URL": SERVER,
        "GITHUB_REPOSITORY": REPOSITORY,
        "GITHUB_ACTOR": "owner",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{(tmp_path / 'origin').as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": ADDRESS,
    }

    def in_folder(script, folder=tmp_path):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return in_folder


def make_origin(folder, run):
    for name in ("lib", "book", "notebooks"):
        shutil.copytree(book_sources() / name, folder / name)
    for name in (
        ".gitignore",
        "_config.yml",
        "_toc.yml",
        "pyproject.toml",
        "README.md",
        "LICENSE",
    ):
        shutil.copy(book_sources() / name, folder)
    run("git init -b main; git add .; git -c user.name=a -c user.email=a@b commit -m Start", folder)


def python_without_wordgeom(folder):
    """Make an environment that has every package but ours."""
    venv.create(folder)
    (own,) = folder.glob("lib/*/site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "wordgeom" not in package.name:
            (own / package.name).symlink_to(package)
    return folder / "bin" / "python"


def test_a_pages_colab_link_leads_to_a_copy_that_installs_the_package_and_runs(tmp_path, run):
    make_origin(tmp_path / "origin", run)
    run(f"git clone {ADDRESS} book; git clone {ADDRESS} colab")
    book, colab = tmp_path / "book", tmp_path / "colab"
    (link,) = (step for step in JOBS["book"]["steps"] if step.get("name", "").startswith("Link"))
    run(link["run"], book)
    run(f"PYTHONPATH=lib {sys.executable} -m wordgeom build --only self_similarity", book)

    uploaded = next(
        step["with"] for step in JOBS["book"]["steps"] if "upload-artifact" in str(step)
    )
    for step in JOBS["colab"]["steps"]:
        if "download-artifact" in step.get("uses", ""):
            assert step["with"]["name"] == uploaded["name"]
            shutil.copytree(book / uploaded["path"], colab / step["with"]["path"])
        run(step.get("run", ""), colab)

    page = (book / "_build/html/notebooks/self_similarity.html").read_text()
    links = [anchor["href"] for anchor in BeautifulSoup(page, "html.parser").select("a[href]")]
    assert ADDRESS in links
    opens = f"https://colab.research.google.com/github/{REPOSITORY}/blob/"
    (target,) = (link.removeprefix(opens) for link in links if link.startswith(opens))
    branch, path = target.split("/", 1)
    copy = nbformat.reads(run(f"git show {branch}:{path}", tmp_path / "origin"), 4)
    copy.cells.append(nbformat.v4.new_code_cell("print(wg.__file__)"))
    nbformat.write(copy, tmp_path / "copy.ipynb")

    python = python_without_wordgeom(tmp_path / "machine")
    run(f"{python} -m papermill copy.ipynb ran.ipynb")
    cells = nbformat.read(tmp_path / "ran.ipynb", 4).cells
    assert cells[-1].outputs[0].text.startswith(str(tmp_path / "machine"))
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert sum("image/svg+xml" in output.get("data", {}) for output in outputs) == 5
