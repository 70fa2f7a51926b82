"""The one exception that bad input raises."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class KernelcastError(ValueError):
    """Bad input. The message names the file, the place and the cause, and stands on its own."""

    def __str__(self) -> str:
        return printable(super().__str__())


def printable(text: str) -> str:
    """The text without what a terminal would obey. Line feeds and tabs stay."""
    return re.sub(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def suggest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" for the nearest known names, or "" if none is near."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower, n=3, cutoff=0.5)
    if not nearest:
        return ""
    return " Did you mean " + " or ".join(repr(by_lower[match]) for match in nearest) + "?"
