"""What a launch or a profiler changes about the device: its clock, and its L1's size and bypass."""

from dataclasses import replace

from kernelcast.analytic.arrays import Array, distinct_rows
from kernelcast.analytic.gpu.l1_settings import with_l1
from kernelcast.analytic.recorded import BASE_CLOCK, CLOCK
from kernelcast.analytic.tracing import np
from kernelcast.features.hooks import Request

_SETTINGS = ("launch.l1_bytes", "launch.l1_bypass", CLOCK, BASE_CLOCK)


def by_settings(request: Request, *also: str) -> list[tuple[Array, Request]]:
    """The rows with equal settings, each as a request to a device that has them built in.

    Rows are also parted by the columns that `also` names.
    """
    keys = [request.columns[name] for name in (*_SETTINGS, *also) if name in request.columns]
    if not keys or not request.rows:
        return [(np.arange(request.rows), request)]
    settings = [request.columns.get(name, np.full(request.rows, np.nan)) for name in _SETTINGS]
    others = {name: column for name, column in request.columns.items() if name not in _SETTINGS}
    first, group = distinct_rows([key for key in keys if (key != key[0]).any()], request.rows)
    parts = []
    for number, row in enumerate(first):
        rows, device = np.flatnonzero(group == number), request.device
        size, bypass, clock, is_base = (None if np.isnan(c[row]) else c[row] for c in settings)
        if device.family == "nvidia":
            device = with_l1(device, size, bypass)
        if clock := clock or (is_base and device.base_clock_mhz):
            device = device.model_copy(update={"clock_mhz": float(clock)})
        columns = {name: column[rows] for name, column in others.items()}
        parts.append((rows, replace(request, columns=columns, rows=len(rows), device=device)))
    return parts


def joined(parts: list[tuple[Array, dict[str, Array]]]) -> dict[str, Array]:
    """One table from the tables of those groups of rows."""
    if len(parts) == 1:
        return parts[0][1]
    order = np.argsort(np.concatenate([rows for rows, _ in parts]))
    return {name: np.concatenate([t[name] for _, t in parts])[order] for name in parts[0][1]}
