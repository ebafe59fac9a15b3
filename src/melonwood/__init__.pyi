from . import limits as limits
from .data.reading import read_table as read_table

__version__: str
