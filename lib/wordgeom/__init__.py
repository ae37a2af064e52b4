"""Measure the geometry of word vectors.

The names in `__all__` here, in `wordgeom.metrics` and in `wordgeom.book` are the public API.
Every other submodule is private and may change.
"""

import lazy_loader

# __init__.pyi lists the names. Each is imported on first use, so a call waits only for its own.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
