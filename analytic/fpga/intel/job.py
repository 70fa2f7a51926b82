"""The numbers of one Intel kernel that a job adds up, and the limits of a job as components."""

from collections.abc import Mapping

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import FpgaDevice
from kernelcast.analytic.fpga.intel.plan import LINE_BYTES, Compiler, Hardware
from kernelcast.analytic.fpga.intel.timing import Timing

LIMITS = ("issue", "latency", "recurrence", "ports", "memory")


def limits(hardware: Hardware, timing: Timing) -> dict[str, Array]:
    """Each limit in cycles, but memory in lines, since the clock is not known yet."""
    zeros = np.zeros_like(timing.issue)
    # A task that does no more than take in its iterations is limited by nothing else.
    waits = np.where(timing.latency > 1.1 * timing.issue, timing.latency, 0)
    return {
        "issue": np.where(hardware.is_task, timing.latency - waits, timing.issue),
        "latency": timing.latency * ~hardware.is_task,
        "recurrence": waits * hardware.is_task,
        "ports": np.max([zeros, *timing.ports.values()], axis=0),
        "memory": sum(timing.lines.values(), zeros),
    }


def components(
    bounds: Mapping[str, Array], clock_mhz: Array, device: FpgaDevice, compiler: Compiler
) -> dict[str, Array]:
    """A smooth maximum of the limits, shared out among them."""
    bytes_per_cycle = device.dram_gb_per_s * compiler.dram_efficiency * 1e3 / clock_mhz
    cycles = {**bounds, "memory": bounds["memory"] * LINE_BYTES / bytes_per_cycle}
    # Work-items either fill the pipelines or do not, so one of these two limits is void.
    is_full = bounds["issue"] >= bounds["latency"]
    cycles |= {"issue": bounds["issue"] * is_full, "latency": bounds["latency"] * ~is_full}
    powers = {name: part**compiler.sharpness for name, part in cycles.items()}
    whole = np.maximum(np.sum(list(powers.values()), axis=0), 1e-30)
    return {name: whole ** (1 / compiler.sharpness) * part / whole for name, part in powers.items()}
