"""Reading a file's content as a fit does, and as a prediction does."""

import io
import warnings

import melonwood as mw
from melonwood.data.files.options import Options
from melonwood.data.files.table_file import open_table
from melonwood.data.schema import Schema


def _file(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return mw.read_table(_file(content), **options)


def rows(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def read_to_score(content, training, **options):
    with open_table(_file(content), Options(**options), Schema.learn(training)) as file:
        return file.whole()
