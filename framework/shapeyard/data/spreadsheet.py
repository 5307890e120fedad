"""Keeping users' text as text in CSV files, where a spreadsheet would run it as a formula."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_cell(value: object) -> object:
    """Put an apostrophe before text that starts like a formula. Numbers pass unchanged."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_cell(text: str) -> str:
    """Undo `as_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
