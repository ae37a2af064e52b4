"""Pinned, checksummed files: from the mirror, else the cache, else their public address."""

import bz2
import csv
import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from wordgeom.errors import WordgeomError, first_line, notify, suggestion
from wordgeom.paths import cache_folder, user_path

MANIFEST = Path(__file__).with_name("manifest.tsv")


class DataUnavailableError(WordgeomError):
    """Neither the mirror, the cache nor the network has the file."""


@dataclass(frozen=True)
class PinnedFile:
    path: str
    url: str
    sha256: str
    size: int
    licence: str

    @property
    def data_set(self) -> str:
        return self.path.partition("/")[0]


@dataclass(frozen=True)
class DataSet:
    name: str
    size: int
    licence: str
    state: str


@cache
def manifest() -> dict[str, PinnedFile]:
    with MANIFEST.open(encoding="utf-8", newline="") as rows:
        return {
            row["path"]: PinnedFile(
                row["path"], row["url"], row["sha256"], int(row["bytes"]), row["licence"]
            )
            for row in csv.DictReader(rows, delimiter="\t")
        }


def files_of(folder: str) -> list[str]:
    return [path for path in manifest() if path.startswith(f"{folder}/")]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def obtain(path: str) -> Path:
    """A local copy of one file of the manifest, with its checksum verified."""
    pinned = manifest()[path]
    mirrored = _in_mirror(pinned)
    if mirrored is None:
        return _download(pinned)
    plain = _unpack(mirrored, pinned) if mirrored.suffix == ".bz2" else mirrored
    if sha256_of(plain) != pinned.sha256:
        raise WordgeomError(
            f"{mirrored} does not have the pinned checksum. Replace it with {pinned.url}"
        )
    return plain


def lines_of(path: str) -> list[str]:
    """The lines of one file of the manifest."""
    return obtain(path).read_text(encoding="utf-8").rstrip("\n").split("\n")


def fetch(*names: str) -> list[DataSet]:
    """Download the named data sets, and describe them. With no name, describe them all.

    Each has a `name`, a `size` in bytes, a `licence` and a `state`.
    """
    files: dict[str, list[PinnedFile]] = {}
    for pinned in manifest().values():
        files.setdefault(pinned.data_set, []).append(pinned)
    for name in names:
        if name not in files:
            raise WordgeomError(f"there is no data set {name!r}{suggestion(name, list(files))}")
    for name in names:
        for pinned in files[name]:
            obtain(pinned.path)
    return [_describe(name, files[name]) for name in names or files]


def _describe(name: str, files: list[PinnedFile]) -> DataSet:
    if all(map(_in_mirror, files)):
        state = "mirrored"
    elif all(_in_mirror(file) or _in_cache(file).exists() for file in files):
        state = "cached"
    else:
        state = "not fetched"
    licences = "; ".join(dict.fromkeys(file.licence for file in files))
    return DataSet(name, sum(file.size for file in files), licences, state)


def _in_mirror(pinned: PinnedFile) -> Path | None:
    mirror = os.environ.get("WORDGEOM_DATA")
    if not mirror:
        return None
    folder = user_path(mirror)
    if not folder.is_dir():
        raise WordgeomError(f"WORDGEOM_DATA names {mirror}, which is not a folder")
    copies = (folder / pinned.path, folder / f"{pinned.path}.bz2")
    return next((copy for copy in copies if copy.is_file()), None)


def _in_cache(pinned: PinnedFile) -> Path:
    return cache_folder("data") / pinned.path


def _unpack(packed: Path, pinned: PinnedFile) -> Path:
    target = _in_cache(pinned)
    if not target.exists() or sha256_of(target) != pinned.sha256:
        try:
            content = bz2.decompress(packed.read_bytes())
        except (OSError, ValueError) as error:
            raise WordgeomError(f"{packed} is damaged. Replace it with {pinned.url}") from error
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}")
        partial.write_bytes(content)
        partial.replace(target)
    return target


def _download(pinned: PinnedFile) -> Path:
    import pooch
    import requests

    target = _in_cache(pinned)
    if not target.exists():
        notify(f"downloading {pinned.path} ({pinned.size / 1e6:.1f} MB)")
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(pinned.url, pinned.sha256, fname=target.name, path=target.parent)
    except (requests.RequestException, ValueError) as error:
        if isinstance(error, requests.HTTPError):
            cause = first_line(error)
        elif isinstance(error, requests.RequestException):
            cause = "no connection"
        else:
            cause = "the download does not have the pinned checksum"
        raise DataUnavailableError(
            f"cannot get {pinned.path} from {pinned.url} ({cause}).\n"
            f"Save it as {pinned.path} inside a folder, and set WORDGEOM_DATA to that folder."
        ) from error
    return target


def checksum_of(data_set: str) -> str:
    """Of a data set's one file, or of its files' checksums in the order of their paths."""
    sums = [manifest()[path].sha256 for path in sorted(files_of(data_set))]
    return sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()
