"""Fast boosting, forests and trees for tables, with an honest verdict on which is better.

Names load on first use, so that the command starts without importing what it does not need.
`__init__.pyi` lists them, for type checkers and for the loader alike.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
