"""Geometry runs, and comparing two of them."""

from pandas.testing import assert_frame_equal

from wordgeom.geometry.measure import Measurement
from wordgeom.options import Options


def assert_same_tables(one, other, atol=2e-5):
    for name in ("layers", "words"):
        assert_frame_equal(one.tables[name], other.tables[name], rtol=0, atol=atol)


def run(model, corpus, **options):
    """Past the cache, which would make any two runs equal."""
    return Measurement.of(model, corpus, Options(**options)).run()
