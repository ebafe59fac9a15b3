import io

import openpyxl
import pytest
import xlsxwriter
from file_support import read, read_to_score, rows

from melonwood._errors import InputError

CELLS = [["n", "twice"], [0, "=C3*2"], [4, "=C4*2"]]


def by_xlsxwriter(cells=CELLS, results=()):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        book.add_worksheet("cover").write(0, 0, "=1+1")
        sheet = book.add_worksheet("R&D")
        for line, row in enumerate(cells, 1):
            sheet.write_row(line, 2, row)
        for line, result in enumerate(results, 2):
            sheet.write_formula(line, 3, cells[line - 1][1], value=result)
    return file.getvalue()


def by_openpyxl(cells=CELLS):
    book = openpyxl.Workbook()
    book.active.title = "R&D"
    for row in [[], *cells]:
        book.active.append([None, None, *row])
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("write", [by_xlsxwriter, by_openpyxl])
def test_formulas_that_were_never_calculated_are_refused(write):
    with pytest.raises(InputError, match=r"'twice'.*never calculated.*line 3"):
        read(write(), sheet="R&D")
    totalled = write([["n", "m"], [0, 1], [4, 2], ["=SUM(C3:C4)", "=SUM(D3:D4)"]])
    with pytest.raises(InputError, match=r"'n'.*never calculated.*line 5"):
        read_to_score(totalled, read("n,m\n1,2\n"), sheet="R&D")
    assert rows(read(totalled, sheet="R&D", footer=1)) == [[0, 1], [4, 2]]


def test_stored_results_are_read_though_some_are_0():
    assert rows(read(by_xlsxwriter(results=[0, 8]), sheet="R&D")) == [[0, 0], [4, 8]]
