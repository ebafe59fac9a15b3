from . import limits as limits

__version__: str
