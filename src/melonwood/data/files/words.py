"""What people write in cells to mean something other than a value."""

import re

# Gaps in any column: nothing, or a spreadsheet's error.
BLANKS = ("", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "\\n")
# Gaps among numbers, dates or booleans. Among text they may be values: NA is North America.
GAPS = (
    *BLANKS,
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "missing", "unknown"),
    *("?", "-", "--", "–", "—", ".", "..", "/", "k.a.", "无", "缺失", "未知"),
)
TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина")
FALSE = ("false", "falsch", "faux", "falso", "onwaar", "ложь")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CURRENCY = r"(?:us|r|hk|a|c)?\$|[€£¥₹₩₽]|usd|eur|gbp|chf|cny|rmb|jpy|inr"

# How a number or a date starts, in lower case. Both Python and Arrow read this pattern.
FIGURE = rf"^[-+−(\s]*(?:{CURRENCY})?[-−(\s]*(?:[.,]?[0-9０-９]|inf(?:inity)?$)"
FIGURE += rf"|^(?:{'|'.join(MONTHS)})[a-z]*[-. ]+[0-9]"

SUBTOTALS = ("total", "subtotal", "sub-total", "grand total", "小计", "合计", "总计")
TOTAL = re.compile(
    r"((grand |sub-?)?totals?|totale|totaal|sum|summe|somme|gesamt(summe|ergebnis)?|average|mean"
    r"|итого|всего|[合总總小共]\s*[计計]|平均值?|합계)\s*(\(.*\))?\s*[:：]?"
)

_is_figure = re.compile(FIGURE).match


def is_figure(cell: str) -> bool:
    return bool(_is_figure(cell.strip().lower()))


def is_word(cell: str) -> bool:
    """Whether a cell holds text: neither a figure nor a gap."""
    return cell.strip().lower() not in GAPS and not is_figure(cell)
