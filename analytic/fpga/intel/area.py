"""Area and clock of an Intel OpenCL design: a price for each part that the compiler builds."""

from collections.abc import Mapping

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import FpgaDevice
from kernelcast.analytic.fpga.intel.plan import Hardware, is_off_chip
from kernelcast.analytic.fpga.operators import operators
from kernelcast.analytic.ir.terms import polynomial
from kernelcast.analytic.ir.tree import Barrier, Operation

_M20K_BYTES = 2048
# Each operator as so many single-precision adders and multipliers, integer multipliers or logic.
_PARTS_OF: dict[str, dict[str, float]] = {
    "fadd": {"adders": 1},
    "fmul": {"multipliers": 1},
    "fdiv": {"adders": 1, "multipliers": 5},
    "fsqrt": {"adders": 0.5, "multipliers": 3},
    "ffunction": {"adders": 3, "multipliers": 8},
    "fcmp": {"logic": 2},
    "convert": {"logic": 8},
    "mul": {"multipliers": 2},
    "scale": {"scalers": 1},
    "div": {"logic": 50},
    "add": {"logic": 1},
    "logic": {"logic": 1},
}
_DOUBLE = {"adders": 2.5, "multipliers": 4}
PARTS = (
    *(
        "adders",
        "multipliers",
        "scalers",
        "index_multipliers",
        "logic",
        "load_store_units",
        "ram_ports",
    ),
    *("cache_ports", "ram_blocks", "private_rams", "blocks", "barriers"),
)
# Fitted on Spector.
_PRICES: dict[str, dict[str, float]] = {
    "lut": {
        "adders": 700,
        "multipliers": 180,
        "scalers": 22,
        "index_multipliers": 110,
        "logic": 7,
        "load_store_units": 285,
        "ram_ports": 190,
        "cache_ports": 600,
        "ram_blocks": 10,
        "private_rams": 600,
        "blocks": 850,
        "barriers": 4800,
    },
    "dsp": {"multipliers": 1, "scalers": 0.67, "index_multipliers": 1.3},
    "bram": {
        "load_store_units": 7,
        "ram_ports": 1.1,
        "cache_ports": 17,
        "ram_blocks": 2,
        "private_rams": 32,
        "blocks": 54,
        "barriers": 31,
    },
}
_FLIP_FLOPS_PER_ALM = 1.9  # in the fit reports that the device files cite
# The logarithm of the clock falls by this much for a full chip, and with arrays in slow memories.
_CLOCK_LOSS = {"lut": 0.42, "private_rams": 0.37, "cache_ports": 0.04}


def parts(hardware: Hardware) -> dict[str, Array]:
    """How many of each part all compute units have."""
    root = hardware.root
    counts = {name: np.zeros(root.table.rows) for name in PARTS}
    for nest in root.walk():
        copies = hardware.instances(nest) / hardware.simd
        counts["blocks"] += (
            copies / hardware.unrolling[nest].copies * ~hardware.unrolling[nest].flat
        )
        for item in nest.items:
            if isinstance(item, Barrier):
                counts["barriers"] += copies
            for kind in operators(item) if isinstance(item, Operation) else ():
                assert isinstance(item, Operation)
                is_double = kind not in _PARTS_OF
                for part, amount in _PARTS_OF[f"f{kind[1:]}" if is_double else kind].items():
                    scale = _DOUBLE[part] if is_double else 1
                    counts[part] += hardware.instances(nest, item.value) * amount * scale
    products = {m for site in root.sites for m in polynomial(site.access.address)}
    counts["index_multipliers"] += sum(
        sum(atom.op in ("arg", "thread", "block") for atom in product) > 1 for product in products
    )
    for site in root.sites:
        if is_off_chip(site):
            counts["load_store_units"] += hardware.ports(site)
        elif site.buffer.space == "constant":
            counts["cache_ports"] += hardware.ports(site)
        else:
            counts["ram_ports"] += hardware.ports(site) * hardware.in_ram(site.buffer)
    for buffer in dict.fromkeys(site.buffer for site in root.sites):
        reads = sum(hardware.ports(s) for s in root.sites if s.buffer is buffer and s.reads)
        replicas = np.ceil(np.maximum(reads, 1) / (hardware.compiler.ram_ports - 1))
        size = np.ceil(root.table[buffer.size_bytes] / _M20K_BYTES) * hardware.in_ram(buffer)
        counts["ram_blocks"] += size * replicas
        # These hold a copy for each work-item in flight.
        counts["private_rams"] += (
            hardware.in_ram(buffer) & ~hardware.is_task & (buffer.space == "private")
        )
    return {name: count * hardware.units for name, count in counts.items()}


def area(counts: Mapping[str, Array], device: FpgaDevice) -> dict[str, Array]:
    counts = dict(counts)
    if device.has_float_dsps:  # an adder shares the block of a multiplier
        counts["multipliers"] = np.maximum(counts["multipliers"], counts["adders"])
        counts["adders"] = 0 * counts["adders"]
    used = {
        resource: np.ceil(np.sum([counts[part] * price for part, price in prices.items()], axis=0))
        for resource, prices in _PRICES.items()
    }
    luts = used["lut"] + device.shell_luts
    # Products with constants go into logic once the DSP blocks run out.
    dsps = np.minimum(used["dsp"], np.maximum(np.ceil(counts["multipliers"]), device.dsps))
    return {
        "lut": luts,
        "ff": np.ceil(luts * _FLIP_FLOPS_PER_ALM),
        "dsp": dsps,
        "bram": used["bram"] + device.shell_brams,
    }


def clock_mhz(counts: Mapping[str, Array], luts: Array, device: FpgaDevice) -> Array:
    """Routing gets harder as the chip fills."""
    burdens = {
        "lut": np.minimum((luts - device.shell_luts) / device.luts, 1),
        "private_rams": counts["private_rams"] > 0,
        "cache_ports": np.log2(1 + counts["cache_ports"]),
    }
    loss = np.sum([_CLOCK_LOSS[name] * burden for name, burden in burdens.items()], axis=0)
    clock: Array = device.clock_mhz * np.exp(-loss)
    return clock
