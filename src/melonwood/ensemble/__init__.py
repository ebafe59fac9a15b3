"""Forests, bagging, and what can be learnt from them."""

import lazy_loader

# The names of `sklearn.ensemble`, so that only the library's name changes in an import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
