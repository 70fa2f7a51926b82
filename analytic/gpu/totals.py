"""Sums and ratios of a Profile's counts that several models need."""

from collections.abc import Mapping
from functools import reduce

from kernelcast.analytic.arrays import Array, at
from kernelcast.analytic.profile import Profile
from kernelcast.analytic.tracing import np

KINDS = ("load", "store", "atomic")


def total(counts: Mapping[str, Array], space: str, unit: str) -> Array:
    """Loads, stores and atomics together, as in total(counts, "global", "sectors")."""
    keys = [f"{space}_{kind}_{unit}" for kind in KINDS]
    amount: Array = reduce(np.add, [counts[key] for key in keys if key in counts])
    return amount


def per_warp(profile: Profile, amount: Array) -> Array:
    """An average warp's part of a total: what each of its threads steps through."""
    return np.asarray(amount / (profile.blocks * profile.warps))


def useful_bytes(profile: Profile) -> Array:
    """The global bytes that threads asked for, as opposed to those that transactions moved."""
    return np.asarray(profile.counts["global_load_bytes"] + profile.counts["global_store_bytes"])


def names(choices: tuple[str, ...], index: Array) -> Array:
    """A column of text that holds each string once."""
    return at(np.array(choices, dtype=object), np.asarray(index, dtype=int))
