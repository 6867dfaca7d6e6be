"""Parsing a cut such as `nJet >= 2 && abs(Jet_eta[0]) < 2.5`, with the precedence of C++."""

import re
from typing import NamedTuple

from hornbeam._engine import HornbeamError

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# From the loosest to the tightest.
_LEVELS = (("||",), ("&&",), ("|",), ("&",), COMPARISONS, ("+", "-"), ("*", "/", "%"))
_ARITIES = dict.fromkeys(("abs", "sqrt", "exp", "log", "sin", "cos"), 1)
_ARITIES |= dict.fromkeys(("pow", "min", "max"), 2)
_SYNONYMS = {"fabs": "abs", "power": "pow"}
_TOKEN = re.compile(
    r"""\s*(?:
      (?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2})
    | (?P<number>0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<function>(?:TMath::|std::)?[^\W\d]\w*)\s*\(
    | (?P<column>(?:[^\W\d][\w.]*|`[^`]+`)(?:\s*\[\s*[0-9]+\s*\])*)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<symbol>&&|\|\||[=!<>]=|\*\*|\S)
    )""",
    re.VERBOSE,
)
_HINTS = {
    "=": "Compare with ==.",
    "and": "Write && for 'and'.",
    "or": "Write || for 'or'.",
    "^": "Write pow(x, y) for a power.",
    "**": "Write pow(x, y) for a power.",
    "[": "An index is a whole number from 0, after a column's name.",
}


class ColumnName(NamedTuple):
    """A column, or an element of its lists."""

    name: str


class Call(NamedTuple):
    """An operator or a function, with its arguments."""

    name: str
    arguments: tuple["Expression", ...]


Expression = Call | ColumnName | int | float | str


def parse_cut(text: str) -> Expression:
    """The cut's syntax tree. The text is never run."""
    try:
        return _Parser(text).parse()
    except RecursionError:
        raise HornbeamError("--cut is nested too deeply.") from None


class _Parser:
    """Recursive descent over the tokens, each of which is its kind and its text."""

    def __init__(self, text: str) -> None:
        self._text = text
        found = ((str(each.lastgroup), each) for each in _TOKEN.finditer(text))
        self._tokens = [("end", ""), *reversed([(kind, each[kind]) for kind, each in found])]

    def parse(self) -> Expression:
        expression = self._binary(0)
        self._expect("")
        return expression

    def _binary(self, level: int) -> Expression:
        if level == len(_LEVELS):
            return self._operand()
        left = self._binary(level + 1)
        while (operator := self._tokens[-1][1]) in _LEVELS[level]:
            self._tokens.pop()
            left = Call(operator, (left, self._binary(level + 1)))
            if operator in COMPARISONS and self._tokens[-1][1] in COMPARISONS:
                # C++ would compare the first result, 0 or 1, and so take every row or none.
                raise self._error("it chains comparisons. Write a < x && x < b.")
        return left

    def _operand(self) -> Expression:
        kind, word = self._tokens.pop()
        if kind == "number":
            if word[:2].lower() == "0x":
                return int(word, 16)
            return int(word) if word.isdecimal() and len(word) <= 20 else float(word)
        if kind == "date":  # C++ would subtract.
            raise self._error(f'a date goes in quotes, as "{word}".')
        if kind == "text":
            return word[1:-1]
        if kind == "function":
            return self._call(word)
        if word in ("true", "false"):
            return int(word == "true")
        if kind == "column":
            return ColumnName(re.sub(r"`|\s*(\[)\s*([0-9]+)\s*", r"\1\2", word))
        if word in ("!", "-", "+"):
            operand = self._operand()
            return Call("!", (operand,)) if word == "!" else Call(word, (0, operand))
        if word != "(":
            raise self._unexpected(word)
        inner = self._binary(0)
        self._expect(")")
        return inner

    def _call(self, word: str) -> Call:
        name = word.rpartition(":")[2].lower()
        name = _SYNONYMS.get(name, name)
        if name not in _ARITIES:
            raise self._error(f"it knows no function {word!r}, but only {', '.join(_ARITIES)}.")
        arguments = [self._binary(0)]
        while self._tokens[-1][1] == ",":
            self._tokens.pop()
            arguments.append(self._binary(0))
        self._expect(")")
        if len(arguments) != _ARITIES[name]:
            raise self._error(f"{word} takes {_ARITIES[name]} argument(s).")
        return Call(name, tuple(arguments))

    def _expect(self, wanted: str) -> None:
        if (word := self._tokens.pop()[1]) != wanted:
            raise self._unexpected(word)

    def _unexpected(self, word: str) -> HornbeamError:
        if not word:
            return self._error("it ends too soon.")
        return self._error(f"{word!r} is out of place. {_HINTS.get(word, '')}".strip())

    def _error(self, reason: str) -> HornbeamError:
        return HornbeamError(f"cannot read --cut {self._text!r}: {reason}")
