"""Units of time, and column names that carry a unit."""

import re

from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers.source import Source

# T4 files in the wild spell it "miliseconds". The µ of a Windows code page arrives replaced.
_PREFIXES = {"": 1e9, "m": 1e6, "milli": 1e6, "mili": 1e6, "n": 1.0, "nano": 1.0} | dict.fromkeys(
    ("u", "\N{GREEK SMALL LETTER MU}", "\N{REPLACEMENT CHARACTER}", "micro"), 1e3
)
_NANOSECONDS = {
    prefix + word: size
    for prefix, size in _PREFIXES.items()
    for word in ("s", "sec", "secs", "second", "seconds")
}


def split_unit(name: str) -> tuple[str, str]:
    """Split "Duration (ns)" or "Size [KB]" into its key and its unit, which may be ""."""
    match = re.fullmatch(r"(.*)[(\[]([^()\[\]]*)[)\]]", name)
    return (spelling(match[1]), match[2].strip()) if match else (spelling(name), "")


def per_ms(unit: object) -> float | None:
    """Return how many of `unit` make a millisecond, or None if it is no unit of time."""
    size = _NANOSECONDS.get(str(unit).strip().casefold())
    return 1e6 / size if size else None


def stated_per_ms(source: Source, unit: object, place: str, example: str = "") -> float:
    """Return `per_ms` of the file's unit or, where it states none, of the user's."""
    if not unit and not source.options.time_unit:
        raise source.error(
            f"the unit of time is not stated. Give it {example}with time_unit= or --time-unit",
            place,
        )
    scale = per_ms(unit or source.options.time_unit)
    if scale is None:
        raise source.error(f"{unit!r} is not a unit of time (s, ms, us or ns)", place)
    return scale


def clock_mhz(source: Source, stated_mhz: float | None) -> float:
    """Return the clock that turns a report's cycles into time."""
    mhz = stated_mhz or source.options.clock_mhz
    if not mhz:
        raise source.error("gives cycles but no clock. Give the clock with clock_mhz=")
    return mhz
