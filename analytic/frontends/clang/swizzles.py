"""Which elements a vector accessor such as `v.xy` picks. libclang hides the accessor's name."""

import re

from kernelcast.analytic.frontends.clang.syntax import Syntax

_WRITTEN = re.compile(r"(?:\.|->)\s*(\w+)$")
_PRINTED = re.compile(r"\b\d+\.\w*|(?:\.|->)([A-Za-z_]\w*)")


def lanes_of(node: Syntax, function: Syntax) -> tuple[int, ...] | None:
    """The elements that an unexposed node picks from its operand; None for a mere conversion."""
    if node not in node.tree.lanes:
        node.tree.lanes[node] = _find_lanes(node, function)
    return node.tree.lanes[node]


def _find_lanes(node: Syntax, function: Syntax) -> tuple[int, ...] | None:
    (inner,) = node.operands
    end = node.cursor.extent.end
    if not _narrows(node) and end == inner.cursor.extent.end:
        return None
    file, _, offset = node.tree.spelt_at(end)
    written = _WRITTEN.search(node.tree.text(file), max(offset - 32, 0), offset)
    lanes = _lanes(written[1], _length(node)) if written else None
    if lanes is None and _narrows(node):  # in the body of a macro, where locations are lost
        if function not in node.tree.accessors:
            node.tree.accessors[function] = _from_printed(function)
        return node.tree.accessors[function].get(node.identity)
    return lanes


def _length(node: Syntax) -> int:
    kind = node.operands[0].type
    vector = kind.element if kind.kind == "pointer" else kind
    return vector.length if vector.kind == "vector" else 0


def _narrows(node: Syntax) -> bool:
    if node.kind != "UNEXPOSED_EXPR" or len(node.operands) != 1 or not _length(node):
        return False
    return node.type.kind in ("int", "float") or (
        node.type.kind == "vector" and node.type.length != _length(node)
    )


def _from_printed(function: Syntax) -> dict[int, tuple[int, ...]]:
    """Match the accessors in the function's expanded text to its nodes, in order."""
    names = filter(None, _PRINTED.findall(function.printed()))
    found = {}
    for node in reversed(list(function.descendants())):
        if node.kind == "MEMBER_REF_EXPR" and node.operands and node.name:
            next((name for name in names if name == node.name), None)
        elif _narrows(node):
            picks = (_lanes(name, _length(node)) or () for name in names)
            found[node.identity] = next((p for p in picks if len(p) == len(node.type.scalars)), ())
    return found


def _lanes(accessor: str, length: int) -> tuple[int, ...] | None:
    """The elements that a vector accessor such as xy, s01 or hi picks."""
    length += length == 3
    halves = {
        "lo": range(length // 2),
        "hi": range(length // 2, length),
        "even": range(0, length, 2),
        "odd": range(1, length, 2),
    }
    if accessor in halves:
        return tuple(halves[accessor])
    if re.fullmatch("[sS][0-9a-fA-F]+", accessor):
        return tuple(int(digit, 16) for digit in accessor[1:])
    if re.fullmatch("[xyzw]+|[rgba]+", accessor):
        return tuple("xyzwrgba".index(letter) % 4 for letter in accessor)
    return None
