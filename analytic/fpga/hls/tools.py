"""What each of AMD's HLS flows does with a design. `TOOLS` are at 250 MHz on UltraScale+."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernelcast.analytic.devices import FpgaDevice
from kernelcast.analytic.fpga.nest import Nest
from kernelcast.analytic.kernel import Kernel

# The states of a floating-point core, relative to those in `TOOLS`, by how many 32-bit adders fit
# into a cycle. The level part and its ends are from public schedules, and the rest extrapolates.
_CORE_STATES = {0.7: 2.6, 1.5: 2.0, 2.4: 1.3, 2.8: 1.0, 3.6: 1.0, 4.5: 0.8, 7.5: 0.78, 15: 0.45}
# Cycles from a request to its first word, beyond the latency that the interface states.
REQUEST_CYCLES = 7
# What the Vitis kernel flow sets m_axi_latency and m_axi_max_widen_bitwidth to (UG1399).
_KERNEL_LATENCY, _KERNEL_BUS_BITS = 64, 512


@dataclass(frozen=True)
class Tool:
    """The values were read off the tools' reports in HLSyn; docs/fpga-models.md says which."""

    name: str
    # Cycles of a double-precision add and multiply. The other operators scale with them.
    add_cycles: float
    multiply_cycles: float
    # Cycles to enter and leave a pipeline.
    pipeline_cycles: float
    # Which nests become one pipeline: 1 perfect ones, 2 also those with code around the inner loop.
    flattens: int
    # Whether a declared reduction takes a new term in every cycle.
    has_accumulator: bool = False
    # Whether it lifts invariant work out of an inner loop before it tries to flatten the nest.
    hoists: bool = False
    # The tool picks faster operators for a recurrence, and takes this share of their latency.
    recurrence_share: float = 1.0
    ram_cycles: float = 2.0
    # How much longer an iteration takes once Merlin has made side-by-side copies of it.
    replica_slowdown: float = 1.5
    # Cycles for a word that is fetched alone from off-chip memory, and for each copy beside it.
    lone_cycles: float = 16.0
    lone_cycles_per_copy: float = 0.5
    # Cycles from a request to off-chip memory to its first word, and between the rows of a tile.
    burst_cycles: float = 70.0
    row_cycles: float = 4.0
    # The interval of a loop that writes an array which an unrolled loop beside it has split up.
    scatter_cycles: float = 1.0
    # Up to this many iterations, Merlin guards the copies of a loop and leaves no remainder.
    guarded_iterations: float = 0.0
    # Whether it also splits an array for the neighbours of a stencil, besides the copies.
    splits_stencils: bool = True
    # Whether a factor equal to the trip count also unrolls a loop that has loops inside it.
    unrolls_nests: bool = True
    # The most banks that the tool makes of an array on the chip without being told to.
    automatic_banks: float = 4096.0
    # `pipeline_loops`: it pipelines loops unasked, and the parents of those with fewer trips.
    short_loop: float = 64
    # Whether each pipeline becomes a module, which may then run beside others.
    outlines: bool = False
    # The states of a multiplier that shares a DSP block with the adder after it.
    mac_states: int = 1
    # Whether a pipeline's integer multipliers serve several products, as floating-point cores do.
    shares_multipliers: bool = True
    # Whether its reports count no LUTs for the cores that use no DSP blocks.
    hides_cores: bool = False
    # The share of the clock's period that it leaves for routing.
    uncertainty: float = 0.27

    # What `tool_for` sets: the cycles of a 32-bit adder, and factors on the cores' states and LUTs.
    adder_cycles: float = 0.35
    core_states: float = 1.0
    core_luts: float = 1.0
    division_states: float = 1.0
    # Whether array arguments are in off-chip memory unless a pragma says otherwise.
    is_kernel_flow: bool = False
    bus_bits: float = _KERNEL_BUS_BITS
    # Whether a branch on data counts as its slower side, as in the tools' reports.
    is_pessimistic: bool = False

    @property
    def is_merlin(self) -> bool:
        return self.name.startswith("merlin")

    def takes_slower_side(self, nest: Nest) -> bool:
        return self.is_pessimistic and any(guard.unknown for guard in nest.guards)

    @cached_property
    def latencies(self) -> Mapping[str, float]:
        add, multiply = self.add_cycles, self.multiply_cycles
        cores = {
            "dadd": add,
            "dmul": multiply,
            "ddiv": 22,
            "dsqrt": 21,
            "dfunction": 40,
            "fadd": add - 1,
            "fmul": multiply - 2,
            "fdiv": 12,
            "fsqrt": 12,
            "ffunction": 20,
            "fcmp": 2,
            "convert": 4,
        }
        for kind in ("fdiv", "ddiv", "fsqrt", "dsqrt"):
            cores[kind] *= self.division_states
        # Several of these are chained in one cycle.
        chained = {"mul": 2, "scale": 1, "add": 0.3, "logic": 0.2}
        speed = self.adder_cycles / Tool.adder_cycles
        return {
            **{kind: max(round(states * self.core_states), 1) for kind, states in cores.items()},
            **{kind: cycles * (1 if self.is_merlin else speed) for kind, cycles in chained.items()},
            "div": 36,
        }


_TOOLS = (
    Tool(
        "merlin-2018.3",
        add_cycles=13,
        multiply_cycles=10,
        pipeline_cycles=8,
        flattens=1,
        ram_cycles=4,
        scatter_cycles=10,
        guarded_iterations=5,
        splits_stencils=False,
        unrolls_nests=False,
    ),
    Tool(
        "merlin-2020.2",
        add_cycles=8,
        multiply_cycles=5,
        pipeline_cycles=2,
        flattens=1,
        has_accumulator=True,
        hoists=True,
        recurrence_share=0.65,
        ram_cycles=4,
        lone_cycles=68,
        lone_cycles_per_copy=2,
        burst_cycles=110,
        row_cycles=1,
        scatter_cycles=10,
    ),
    Tool(
        "vitis-2025.1",
        add_cycles=6,
        multiply_cycles=6,
        pipeline_cycles=2,
        flattens=2,
        outlines=True,
        mac_states=4,
        replica_slowdown=1,
        hides_cores=True,
    ),
    Tool(
        "vivado-2020.1",
        add_cycles=6,
        multiply_cycles=6,
        pipeline_cycles=0,
        flattens=2,
        automatic_banks=1,
        short_loop=0,
        replica_slowdown=1,
        shares_multipliers=False,
        uncertainty=0.125,
    ),
)
TOOLS = {tool.name: tool for tool in _TOOLS}


def tool_for(kernel: Kernel, device: FpgaDevice, root: Nest) -> Tool:
    """The kernel's tool at its clock, on this fabric, and with its project's settings."""
    tool, period_ns = TOOLS[str(kernel.toolchain)], 1e3 / (kernel.clock_mhz or device.clock_mhz)
    share = root.setting("uncertainty_per_mille", 1e3 * tool.uncertainty) / 1e3
    spare_ns = root.setting("uncertainty_ps", 1e3 * share * period_ns) / 1e3
    adders = max(period_ns - spare_ns, period_ns / 10) / device.adder_ns
    states = np.interp(np.log(adders), np.log(list(_CORE_STATES)), list(_CORE_STATES.values()))
    tool = replace(tool, adder_cycles=1 / adders, core_states=float(states))
    if tool.is_merlin:
        return tool
    is_older = device.architecture == "7series"
    is_kernel = root.setting("kernel_flow", device.is_accelerator_card and tool.outlines)
    return replace(
        tool,
        core_luts=1.7 if is_older else 1,
        division_states=4 / 3 if is_older else 1,
        short_loop=root.setting("pipeline_loops", tool.short_loop),
        burst_cycles=REQUEST_CYCLES + root.setting("m_axi_latency", _KERNEL_LATENCY * is_kernel),
        bus_bits=root.setting("m_axi_max_widen_bitwidth", _KERNEL_BUS_BITS * is_kernel),
        is_kernel_flow=bool(root.setting("kernel_flow", 0)),
        is_pessimistic=all(one.probability is None for one in kernel.assume),
    )
