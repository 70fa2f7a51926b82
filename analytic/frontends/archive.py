"""A lowered program as JSON.

It is a table with a row for each term, node and buffer, after the rows that it refers to. Objects
that were one are one again. Reading it runs no code but the constructors of the classes here.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from kernelcast.analytic.executor.unknowns import Unknown
from kernelcast.analytic.ir import tree
from kernelcast.analytic.ir.terms import Term, from_polynomial, term
from kernelcast.analytic.spec.buffers import Contents

_NODES = (tree.Operation, tree.Matrix, tree.Signal, tree.Access, tree.Copy, tree.Barrier)
_OBJECTS = (*_NODES, tree.Branch, tree.Loop, tree.Pragma, tree.Buffer, tree.Program)
_FIELDS = {kind: attrgetter(*(one.name for one in fields(kind))) for kind in _OBJECTS}
_TUPLES = (tree.Line, Unknown)
_CLASSES = {kind.__name__: kind for kind in (*_OBJECTS, *_TUPLES)}
_PLAIN = frozenset({int, float, str, bool, type(None)})


def dumps(value: Any) -> bytes:
    """It raises TypeError for what only means something in this process."""
    rows: list[list[Any]] = []
    # By identity. The value keeps them all alive.
    found: dict[int, list[int]] = {}

    def refer(value: Any) -> Any:
        """A plain value as itself, and any other as a list of its row's number."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if id(value) in found:
            return found[id(value)]
        parts: Sequence[Any]
        if kind is Term and value.op == "poly":
            name, parts = "poly", [part for pair in value.data.items() for part in pair]
        elif kind is Term:
            name, parts = "term", [value.op, value.data, *value.args]
        elif kind in _FIELDS:
            name, parts = kind.__name__, _FIELDS[kind](value)
        elif kind is dict:
            name, parts = "dict", [part for pair in value.items() for part in pair]
        elif kind in (tuple, list, *_TUPLES):
            name, parts = kind.__name__, value
        elif kind is Contents:
            name, parts = "data", [repr(value)]
        else:
            raise TypeError(f"a {kind.__name__} cannot be stored")
        rows.append([name, *[part if type(part) in _PLAIN else refer(part) for part in parts]])
        found[id(value)] = [len(rows) - 1]
        return found[id(value)]

    refer(value)
    return json.dumps(rows, separators=(",", ":"), check_circular=False).encode()


def loads(text: bytes, data: Mapping[str, Contents]) -> Any:
    """`data` are the kernel's arrays, of which the text holds only the digests."""
    made: list[Any] = []
    for name, *row in json.loads(text):
        parts = [made[part[0]] if type(part) is list else part for part in row]
        value: Any
        if name == "term":
            value = term(parts[0], *parts[2:], data=parts[1])
        elif name in ("tuple", "list"):
            value = tuple(parts) if name == "tuple" else parts
        elif name == "poly":  # whose atoms stand in the order of their age
            monomials = (tuple(sorted(atoms, key=attrgetter("serial"))) for atoms in parts[::2])
            value = from_polynomial(dict(zip(monomials, parts[1::2], strict=True)))
        elif name == "dict":
            value = dict(zip(parts[::2], parts[1::2], strict=True))
        elif name == "data":
            value = {repr(contents): contents for contents in data.values()}[parts[0]]
        else:
            value = _CLASSES[name](*parts)
        made.append(value)
    return made[-1]
