"""Plots of results, drawn with Matplotlib.

Each takes a result and an optional `ax`, and returns the axes. None changes Matplotlib's settings.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
