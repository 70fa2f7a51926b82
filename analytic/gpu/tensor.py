"""The tensor cores: their rates, and the power that they may draw."""

from collections.abc import Mapping

from kernelcast.analytic.arrays import Array, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.ir.tree import MATRIX_TYPES, NARROW_SUMS
from kernelcast.analytic.tracing import np

# The types whose sums have 32 bits unless they are asked to have 16.
_WIDE_SUMS = ("float16", "bfloat16", "tfloat32", "float8")


def matrix_rate(device: GpuDevice, element: str) -> float:
    """Dense multiply-adds in a cycle of one multiprocessor; 0 for a type that the device lacks."""
    relative: float = getattr(device.tensor_rates, element.removesuffix(NARROW_SUMS))
    summing = device.tensor_fp32_sum_rate if element in _WIDE_SUMS else 1
    return device.tensor_fma_per_clock * relative * summing


def peak_cycles(counts: Mapping[str, Array], device: GpuDevice) -> Array:
    """The cycles of one multiprocessor at its advertised rates."""
    return np.asarray(
        sum(counts[f"matrix_{t}"] / (matrix_rate(device, t) or np.inf) for t in MATRIX_TYPES)
    )


def multiply_adds(counts: Mapping[str, Array]) -> Array:
    return np.asarray(sum(counts[f"matrix_{element}"] for element in MATRIX_TYPES))


def busy_cycles(counts: Mapping[str, Array], device: GpuDevice) -> Array:
    """An operation that reads shared memory itself lasts at least as long as that takes."""
    by_warps = quotient(counts["matrix_by_warps"], multiply_adds(counts))
    arithmetic = peak_cycles(counts, device) * (1 + by_warps * (1 / device.warp_matrix_rate - 1))
    reading = counts["matrix_operand_bytes"] / device.shared_bytes_per_clock
    return np.asarray(np.maximum(arithmetic, reading))


def picojoules_per_multiply_add(device: GpuDevice, element: str) -> float:
    """A product of narrower numbers takes less energy by as much as it is faster."""
    rate: float = getattr(device.tensor_rates, element.removesuffix(NARROW_SUMS))
    return 2 * device.tensor_picojoules_per_flop / max(rate, 0.5)


def picojoules(counts: Mapping[str, Array], device: GpuDevice) -> Array:
    """The energy of the products and the float32 arithmetic, at the full clock."""
    products = (
        counts[f"matrix_{t}"] * picojoules_per_multiply_add(device, t) for t in MATRIX_TYPES
    )
    return np.asarray(sum(products) + counts["fp32"] * 2 * device.fp32_picojoules_per_flop)
