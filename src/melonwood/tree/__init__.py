"""Single trees: growing, pruning and showing them."""

import lazy_loader

# The names of `sklearn.tree`, so that only the library's name changes in an import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
