from . import limits as limits
from .data.reading import read_table as read_table
from .storage import load as load
from .storage import save as save

__version__: str
