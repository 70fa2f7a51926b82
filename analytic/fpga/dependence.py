"""Which arrays carry values from one iteration of a loop to a later one."""

from dataclasses import dataclass

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.nest import Nest, Site
from kernelcast.analytic.ir.algebra import split
from kernelcast.analytic.ir.terms import ZERO, Term, is_fixed, linear_in
from kernelcast.analytic.ir.tree import WORDS, Buffer


@dataclass(frozen=True)
class Dependence:
    """The loads that may read what was stored `distance` iterations before (infinite: never)."""

    buffer: Buffer
    loads: tuple[Site, ...]
    distance: Array
    # Whether the element is always the same one, so that a register can hold it.
    is_scalar: bool


def dependences(nest: Nest) -> list[Dependence]:
    found = []
    for buffer in dict.fromkeys(site.buffer for site in nest.sites if site.writes):
        sites = [site for site in nest.sites if site.buffer is buffer]
        moves = [nest.counter in site.access.address.leaves for site in sites]
        # An array that each iteration fills before it reads it carries nothing.
        is_scratch = not sites[0].reads and not any(moves) and not sites[0].guards
        if not nest.loop or buffer.is_fifo or is_scratch or _is_waived(nest, buffer):
            continue
        stores = {site.access.address for site in sites if site.writes}
        by_address = {
            address: np.min([_distance(nest, address, store) for store in stores], axis=0)
            for address in _exposed(sites)
        }
        carried = {address: d for address, d in by_address.items() if np.isfinite(d).any()}
        if carried:
            loads = tuple(s for s in sites if s.reads and s.access.address in carried)
            is_scalar = not any(nest.counter in at.leaves for at in (*stores, *carried))
            distance = np.min(list(carried.values()), axis=0)
            found.append(Dependence(buffer, loads, distance, is_scalar))
    return found


def _exposed(sites: list[Site]) -> set[Term]:
    """The addresses that an iteration reads without having written them first."""
    written, exposed = set(), set()
    for site in sites:
        if site.reads and site.access.address not in written:
            exposed.add(site.access.address)
        elif not site.guards:
            written.add(site.access.address)
    return exposed


def _is_waived(nest: Nest, buffer: Buffer) -> bool:
    return nest.has("intel.ivdep") or any(
        pragma.name == "hls.dependence"
        and pragma.buffer in (None, buffer)
        and (nest.value(pragma, "mode", WORDS["false"]) != WORDS["true"]).all()
        for pragma in nest.pragmas
    )


def _distance(nest: Nest, load: Term, store: Term) -> Array:
    """One, unless both addresses move in step."""
    read, written = linear_in(load, nest.counter), linear_in(store, nest.counter)
    if not read or not written or read[1] is not written[1] or not is_fixed(read[1]):
        return np.ones(nest.table.rows)
    varying, fixed = split(written[0] - read[0])
    if varying.unknown:
        return np.ones(nest.table.rows)
    gap = nest.table[fixed]
    if read[1] is ZERO:
        return np.where((gap == 0) | (varying is not ZERO) | bool(nest.children), 1, np.inf)
    steps = gap / nest.table[read[1]]
    # An inner loop sweeps the elements in between, too.
    steps = np.rint(steps) if nest.children else steps
    return np.where((steps >= 1) & (steps % 1 == 0) & (steps < nest.most_trips), steps, np.inf)
