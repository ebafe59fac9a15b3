"""What people write in cells to mean something other than a value."""

import re

# Missing in any column: nothing, or a spreadsheet's error.
BLANKS = (
    *("", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    *("#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#nul!"),
    *("#n/d", "#¡div/0!", "#¡valor!", "#¡ref!", "#¡num!", "#valor!", "#valore!", "#rif!"),
    *("#н/д", "#дел/0!", "#знач!", "#ссылка!", "#число!"),
)
# Missing among numbers, dates or booleans. Among text they may be values: NA is North America.
MISSING = (
    *BLANKS,
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "missing", "unknown"),
    *("?", "-", "--", "–", "—", ".", "..", "/", "k.a.", "无", "缺失", "未知"),
)
TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина")
FALSE = ("false", "falsch", "faux", "falso", "onwaar", "ложь")
# How each month's name starts: in English, and then in the other languages of western Europe.
MONTHS = (
    *(("jan", "jän", "ene", "gen"), ("feb", "fév", "fev"), ("mar", "mär", "mrz", "maa", "mrt")),
    *(("apr", "avr", "abr"), ("may", "mai", "mei", "mag"), ("jun", "juin", "giu")),
    *(("jul", "juil", "lug"), ("aug", "aoû", "ago"), ("sep", "set")),
    *(("oct", "okt", "ott", "out"), ("nov",), ("dec", "dez", "déc", "dic")),
)
MORNING = ("am", "a.m.", "a. m.", "上午", "午前", "오전")
AFTERNOON = ("pm", "p.m.", "p. m.", "下午", "午後", "오후")
WEEKDAY = r"(?:[a-z]+(?:day|tag)|mittwoch|mon|tue|wed|thu|fri|sat|sun), |(?:[a-z]+di|dimanche) "
CURRENCY = r"(?:us|r|hk|a|c)?\$|[€£¥₹₩₽]|usd|eur|gbp|chf|cny|rmb|jpy|inr"
# Units that multiply. Beside 17 kg a bare 500 is in kg too, but beside 17k it is not in thousands.
MAGNITUDE = re.compile(
    rf"(?:{CURRENCY})?(?:(?:k|m|b|bn|mn|mio|mrd|tsd|thousand|[mb]illion|lakh|cr|crore)\.?"
    rf"(?:{CURRENCY})?|[百千万萬亿億천만억].*|[%‰])"
)
# Excel's accounting format writes nought as a dash beside the currency.
NOUGHT = rf"^({CURRENCY}) *-$|^- *({CURRENCY})$"

# How a number or a date starts, in lower case. Both Python and Arrow read this pattern.
FIGURE = rf"^[-+−(\s]*(?:{CURRENCY})?[-−(\s]*(?:[.,]?[0-9０-９]|inf(?:inity)?$)"
FIGURE += rf"|^(?:{WEEKDAY})?(?:{'|'.join(month[0] for month in MONTHS)})[a-z]*[-. ]+[0-9]"
FIGURE += rf"|^(?:{WEEKDAY})[0-9]|{NOUGHT}"

# Such a label alone raises a warning or a question, and never costs a row.
TOTALS = ("total", "subtotal", "sub-total", "grand total", "小计", "合计", "总计")
SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|totale|totaal|sum|summe|somme|gesamt(summe|ergebnis)?|average|mean"
    r"|итого|всего|[合总總小共]\s*[计計]|平均值?|합계)\s*(\(.*\))?\s*[:：]?"
)

_is_figure = re.compile(FIGURE).match


def is_figure(cell: str) -> bool:
    return "0" <= cell[:1] <= "9" or bool(_is_figure(cell.strip().lower()))


def is_word(cell: str) -> bool:
    """Whether a cell holds text: neither a figure nor a missing value."""
    return not is_figure(cell) and cell.strip().lower() not in MISSING
