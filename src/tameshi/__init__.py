"""Tameshi (試し, "a trial"): a laboratory for learning by trial and error.

Names are imported on first use, as listed in `__init__.pyi`, so that `tameshi --help` is fast.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
