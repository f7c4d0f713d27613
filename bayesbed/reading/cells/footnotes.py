"""The marks that refer a reader to a footnote. They are no part of the name, date or number that they follow."""

import re

_RAISED = r"⁽?[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹⁾, ]*"
_SIGN = rf"{_RAISED}|[*†‡§]|[(\[]notes? [\d, ]+[)\]]"
_STATUS = r"[(\[](?:[a-z]|\d\d?|prov\w*|prelim\w*|revised|estimated?)[)\]]"  # after a name, (A) tells wards apart
_AFTER_NUMBER = re.compile(rf"(?<=\S) ?{_RAISED}$")
_AFTER_NAME = re.compile(rf"(?<=\S)\s*(?:{_SIGN})$", re.IGNORECASE)
_AFTER_DATE = re.compile(rf"(?<=\S)\s*(?:{_SIGN}|{_STATUS})$", re.IGNORECASE)


def bare_number(text: str) -> str:
    """53¹ is 53."""
    return _without(_AFTER_NUMBER, text)


def bare_name(text: str) -> str:
    """Elm* and Elm [note 3] are Elm."""
    return _without(_AFTER_NAME, text)


def bare_date(text: str) -> str:
    """2024-01-20* and 2024-01-20 (p) are 2024-01-20."""
    return _without(_AFTER_DATE, text)


def _without(mark: re.Pattern[str], text: str) -> str:
    while found := mark.search(text):
        text = text[: found.start()]
    return text
