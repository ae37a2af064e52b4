"""Timings of wordgeom beside a baseline, in the same run. They are not tests."""
