"""When two names are one in another spelling, and when one looks like a slip for the other."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

# Names that are shorter, such as nx and ny, differ by one letter on purpose.
_SHORTEST = 3


def spelling(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def slip_for(name: str, known: Iterable[str]) -> str | None:
    """The known name that differs only in spelling, or else by one letter or one swap."""
    own = spelling(name)
    others = sorted((spelling(other) != own, other) for other in known if other != name)
    return next((other for _, other in others if _is_near(own, spelling(other))), None)


def _is_near(one: str, other: str) -> bool:
    if one == other:
        return True
    if abs(len(one) - len(other)) > 1 or min(len(one), len(other)) < _SHORTEST:
        return False
    if len(one) == len(other) and one[:-1] == other[:-1]:  # as BLOCK_X and BLOCK_Y
        return False
    alike = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
    is_numbered = re.sub(r"\d", "", one) == re.sub(r"\d", "", other)
    return max(len(one), len(other)) - alike <= 1 and alike >= _SHORTEST and not is_numbered
