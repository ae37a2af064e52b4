"""The scratch file is freed while the caller goes on, and before the next run asks for room."""

import io
import shutil
import tempfile
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from wordgeom.errors import WordgeomError
from wordgeom.kept_vectors import keeping
from wordgeom.metrics.accumulator import Layout

ROWS = np.arange(10)
LAYOUT = Layout(len(ROWS), 1, np.zeros(1, int), 2, 4, torch.device("cpu"))


@pytest.fixture
def disk(monkeypatch):
    """A disk with room for one file, which it frees only once it is let."""
    disk = SimpleNamespace(files=[], may_free=threading.Event())

    class File(io.BytesIO):
        def close(self):
            disk.may_free.wait(timeout=10)
            super().close()

    def new_file(**_):
        disk.files.append(File())
        return disk.files[-1]

    def usage(_):
        return SimpleNamespace(free=1000 if all(file.closed for file in disk.files) else 0)

    monkeypatch.setattr(tempfile, "TemporaryFile", new_file)
    monkeypatch.setattr(shutil, "disk_usage", usage)
    yield disk
    disk.may_free.set()


def test_a_run_does_not_wait_for_the_disk_but_the_next_one_does(disk):
    with keeping(ROWS, LAYOUT):
        pass
    assert not disk.files[0].closed
    threading.Timer(0.2, disk.may_free.set).start()
    with keeping(ROWS, LAYOUT):
        assert [file.closed for file in disk.files] == [True, False]


def test_a_failed_run_has_freed_its_file_when_the_error_arrives(disk):
    threading.Timer(0.2, disk.may_free.set).start()
    with pytest.raises(ZeroDivisionError), keeping(ROWS, LAYOUT):
        raise ZeroDivisionError
    assert disk.files[0].closed


def test_a_full_disk_is_refused_with_its_remedy(disk):
    with (
        keeping(ROWS, LAYOUT),
        pytest.raises(WordgeomError, match=r"0\.0 GB free\. Lower scratch_gb"),
        keeping(ROWS, LAYOUT),
    ):
        pass
