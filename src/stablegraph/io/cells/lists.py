"""A list of items in one cell of text: typed by hand, or printed by Python, NumPy or JSON."""

import ast
import re
from contextlib import suppress

from stablegraph.data.errors import InputError
from stablegraph.data.vocabulary import number_text

_ELEMENT = re.compile(
    r"""(?:np\.\w+\()?('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d*+)?(?:e[-+]\d+)?|None|nan|null|\.\.\.)\)?"""
)
# NumPy puts only spaces between the elements.
_PRINTED = re.compile(rf"\s*(?:{_ELEMENT.pattern}(?:\s*,\s*|\s+|$))*+")
_BRACKETS = re.compile(r"""\[(.*)\]|\{(.*)\}|frozenset\(\{(.*)\}\)|\((['"].*|\d+,.*|)\)|(?:frozen)?set\(()\)""", re.S)
_JSON_OBJECT = re.compile(r"""\[?\s*\{\s*["'][^"']*["']\s*:""")


def is_bracketed(cell: str) -> bool:
    return _BRACKETS.fullmatch(cell.strip()) is not None


def split_cell(cell: str, mark: str) -> list[str]:
    if bracketed := _BRACKETS.fullmatch(cell.strip()):
        if _JSON_OBJECT.match(cell):
            raise InputError(f"{cell[:60]} holds a JSON object, not a list of items. Load the file as a data frame.")
        cell = bracketed[bracketed.lastindex or 0]
        if _PRINTED.fullmatch(cell):
            return [_value(element) for element in _ELEMENT.findall(cell) if element not in ("None", "nan", "null")]
    return [item for item in cell.split(mark) if item.strip()]


def _value(element: str) -> str:
    if element == "...":
        raise InputError("A list was cut short with ... when it was turned into text. Keep the column as lists.")
    if element[0] not in "'\"":
        return element if element.lstrip("-").isdigit() else number_text(float(element))
    if "\\" in element:
        with suppress(SyntaxError):
            # JSON escapes a slash, and writes a rare character as two halves.
            text: str = ast.literal_eval(element.replace("\\/", "/"))
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return element[1:-1]
