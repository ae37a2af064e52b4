"""From a path to vectors: which format it is, and what it is packed in."""

import codecs
import shutil
import tempfile
import zipfile
from pathlib import Path

from wordgeom.data import library_vectors
from wordgeom.data.text_files import DAMAGED, opener_of
from wordgeom.data.vector_rows import RowKeeper, Wanted
from wordgeom.data.vectors import Vectors
from wordgeom.data.word2vec_format import read_rows
from wordgeom.errors import WordgeomError, first_line
from wordgeom.paths import cache_folder, user_path

_START = 1 << 18
_EVERYTHING = Wanted()


def locate(source: str | Path) -> Path:
    """A file, a folder, a file inside a zip (`a.zip/b.txt`), or an installed spaCy pipeline."""
    path = user_path(source)
    if str(source).strip() and (path.exists() or _archive_above(path)):
        return path
    if folder := library_vectors.installed_pipeline(str(source)):
        return folder
    raise WordgeomError(f"there is no file {source}, and no spaCy pipeline of that name")


def read_vectors(
    source: str | Path,
    wanted: Wanted = _EVERYTHING,
    encoding: str | None = None,
    allow_pickle: bool = False,
) -> Vectors:
    path, keeper = locate(source), RowKeeper(str(source), wanted, encoding)
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError as error:
        raise WordgeomError(f"--encoding {encoding} is not a known text encoding") from error
    try:
        _read(path, keeper, allow_pickle)
    except PermissionError as error:
        raise WordgeomError(f"cannot read {source}: no permission") from error
    except (*DAMAGED, zipfile.BadZipFile, UnicodeError) as error:
        raise WordgeomError(f"{source} is damaged or cut short: {first_line(error)}") from error
    return keeper.vectors()


def _read(path: Path, keeper: RowKeeper, allow_pickle: bool) -> None:
    if archive := _archive_above(path):
        return _read_zip(archive, path.relative_to(archive).as_posix(), keeper, allow_pickle)
    if path.is_dir():
        return library_vectors.read_spacy(path, keeper)
    if not path.is_file():
        raise WordgeomError(f"{path} is not a regular file; save the vectors to one")
    with opener_of(path)(path, "rb") as stream:
        start = stream.read(_START)
        if start.startswith(b"PK\x03\x04"):
            return _read_zip(path, None, keeper, allow_pickle)
        stream.seek(0)
        if not library_vectors.is_saved_model(start):
            return read_rows(stream, start, keeper)
        if opener_of(path) is open or library_vectors.is_pickle(start):
            return library_vectors.read_saved_model(path, start, keeper, allow_pickle)
        # gensim would read a compressed fastText model's bytes as if they were its numbers.
        with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as folder:
            with (plain := Path(folder, "model.bin")).open("wb") as file:
                shutil.copyfileobj(stream, file)
            return library_vectors.read_saved_model(plain, start, keeper, allow_pickle)


def _read_zip(path: Path, member: str | None, keeper: RowKeeper, allow_pickle: bool) -> None:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if _may_hold_vectors(name)]
        if member is None and any(name.endswith("key2row") for name in names):
            member, needed = "", names
        else:
            member = _chosen(path, names, member)
            needed = [name for name in archive.namelist() if name.startswith(member)]
            try:
                with archive.open(member) as stream:
                    start = stream.read(_START)
                    if not library_vectors.is_saved_model(start):
                        stream.seek(0)
                        return read_rows(stream, start, keeper)
            except RuntimeError as error:  # a password, or an unknown compression
                raise WordgeomError(f"cannot unpack {path}: {first_line(error)}") from error
        with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as folder:
            archive.extractall(folder, needed)
            return _read(Path(folder, member), keeper, allow_pickle)


def _chosen(path: Path, names: list[str], member: str | None) -> str:
    # fastText's archives hold the same vectors twice, and gensim keeps large arrays apart.
    twins = {f"{name[:-4]}.bin" for name in names if name.endswith(".vec")}
    files = [name for name in names if name not in twins and not name.endswith(".npy")]
    if member in names or (member is None and len(files) == 1):
        return member or files[0]
    if not files:
        raise WordgeomError(f"{path} holds no file of vectors")
    raise WordgeomError(
        f"name one of the files in {path}, as in {path}/{files[0]}. It holds {', '.join(files[:8])}"
    )


def _may_hold_vectors(name: str) -> bool:
    last = name.rpartition("/")[2].lower()
    return bool(last) and not last.startswith((".", "readme", "licen"))


def _archive_above(path: Path) -> Path | None:
    return next((up for up in path.parents if up.is_file() and zipfile.is_zipfile(up)), None)
