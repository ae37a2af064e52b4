"""The commands that people wait for, from a shell and with an empty cache."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.timing import Row, Setting, timed


def time_commands(setting: Setting) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*arguments: str, repeats: int = 1) -> float:
            run = partial(
                subprocess.run,
                [sys.executable, "-m", "wordgeom", *arguments],
                cwd=folder,
                env=os.environ | {"WORDGEOM_CACHE": folder},
                stdout=subprocess.DEVNULL,
                check=True,
            )
            return timed(run, repeats)[0]

        yield Row("wordgeom --help", seconds("--help", repeats=9), 0.5)
        yield Row("make book, once installed", seconds("build"), 180)
        if not setting.random:  # it needs real models
            yield Row("wordgeom build --quick", seconds("build", "--quick"), 600)
