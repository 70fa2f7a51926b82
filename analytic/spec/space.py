"""The values that a kernel's configurations are made of, and which combinations are allowed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.analytic.spec.expressions import names_in
from kernelcast.analytic.spec.values import Scalar, listed, plain


@dataclass(frozen=True)
class Space:
    parameters: dict[str, list[Scalar]]
    restrictions: list[str]
    args: dict[str, int | float]
    # Arguments that the host computes from the parameters and the other arguments.
    derived: dict[str, str]
    defines: dict[str, Scalar]

    @property
    def names(self) -> list[str]:
        """All that an expression can read."""
        return [*self.parameters, *self.args, *self.derived, *self.defines]

    def check(self, expressions: Iterable[str]) -> None:
        """Refuse an expression that reads an unknown name."""
        for text in expressions:
            for name in sorted(names_in(text) - set(self.names)):
                raise KernelcastError(
                    f"In {text!r}: {name!r} is not a parameter, an argument or a define."
                    + suggest(name, self.names)
                )


def read_space(
    parameters: Mapping[str, Any],
    restrictions: Any,
    args: Mapping[str, Any],
    defines: Mapping[str, Any],
) -> Space:
    given = {key: plain(f"args.{key}", value) for key, value in args.items()}
    space = Space(
        {key: _values(key, values) for key, values in parameters.items()},
        listed(restrictions),
        {key: value for key, value in given.items() if not isinstance(value, str)},
        {key: value for key, value in given.items() if isinstance(value, str)},
        {key: plain(f"defines.{key}", value) for key, value in defines.items()},
    )
    for name in (parameters.keys() | defines) & given.keys() | parameters.keys() & defines.keys():
        raise KernelcastError(f"{name!r} is in more than one of parameters, args and defines.")
    for name in (*parameters, *defines):
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name)):
            raise KernelcastError(f"{name!r} cannot be the name of a macro.")
    for text in (*space.derived.values(), *space.restrictions):
        if not isinstance(text, str):
            raise KernelcastError(f"A restriction must be an expression in a string, not {text!r}.")
        for name in sorted(names_in(text) & space.derived.keys()):
            raise KernelcastError(f"In {text!r}: {name!r} is an expression itself. Spell it out.")
    space.check(space.restrictions)
    return space


def _values(name: str, values: Iterable[Scalar]) -> list[Scalar]:
    distinct = list(dict.fromkeys(plain(f"A value of {name}", value) for value in listed(values)))
    if not distinct:
        raise KernelcastError(f"The parameter {name} has no values.")
    return distinct
