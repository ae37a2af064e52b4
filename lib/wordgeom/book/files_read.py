"""Which of the user's files an experiment opens, so that a change to any makes it run again."""

import hashlib
import os
import site
import sys
from functools import cache
from pathlib import Path
from typing import Any, Self

import wordgeom as wg

_WATCHING: list[set[str]] = []
# Weights are opened outside Python's sight, so one of these stands for its whole folder.
_OF_A_MODEL = ("config.json", "adapter_config.json")


class FilesRead:
    """A context that notes each file that Python opens and each folder that it lists."""

    def __enter__(self) -> Self:
        _install_hook()
        self._paths: set[str] = set()
        _WATCHING.append(self._paths)
        return self

    def __exit__(self, *_: object) -> None:
        _WATCHING.pop()

    def checksums(self) -> dict[str, Any]:
        """Describe what was read, less the installed packages and what is pinned or cached."""
        others = _not_the_users()
        paths = {Path(path) for path in self._paths}
        own = {p for p in paths if p.exists() and not any(map(p.is_relative_to, others))}
        # Python lists the folders that it imports from.
        own -= {Path(folder).absolute() for folder in sys.path}
        own = {path for path in own if "__pycache__" not in path.parts and path.suffix != ".py"}
        for folder in [path.parent for path in own if path.name in _OF_A_MODEL]:
            own.update(filter(Path.is_file, folder.iterdir()))
        files = {str(path): checksum_of(path) for path in sorted(own)}
        return {"working_folder": str(Path.cwd()), "files": files} if files else {}

    @staticmethod
    def are_unchanged(recorded: dict[str, Any] | None) -> bool:
        """Check what `checksums` gave. In another working folder, a path may mean another file."""
        if not recorded:
            return True
        same = (checksum_of(Path(path)) == was for path, was in recorded["files"].items())
        return recorded["working_folder"] == str(Path.cwd()) and all(same)


def checksum_of(path: Path) -> str:
    """Hash a file's content, or the names in a folder."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(repr(sorted(p.name for p in path.glob("*"))).encode()).hexdigest()


@cache
def _install_hook() -> None:
    """Python cannot remove an audit hook, so there is one, which is idle unless it is watching."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _WATCHING and event in ("open", "os.listdir", "os.scandir"):
            is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if isinstance(arguments[0], str | os.PathLike) and not is_written:
                for paths in _WATCHING:
                    paths.add(os.path.abspath(arguments[0]))  # noqa: PTH100

    sys.addaudithook(note)


def _not_the_users() -> list[Path]:
    from huggingface_hub.constants import HF_HOME, HF_HUB_CACHE

    system = [
        sys.prefix,
        sys.base_prefix,
        site.getusersitepackages(),
        "/proc",
        "/sys",
        "/dev",
        "/etc",
    ]
    shared = ["/usr/lib", "/usr/share", HF_HOME, HF_HUB_CACHE, wg.cache_folder("")]
    ours = [Path(wg.__file__).parent, wg.book_sources() / "book", os.environ.get("WORDGEOM_DATA")]
    return [Path(str(folder)).absolute() for folder in (*system, *shared, *ours) if folder]
