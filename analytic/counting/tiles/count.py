"""Counts one TileProgram for a table of configurations."""

from dataclasses import replace
from typing import Any

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.execution import Execution
from kernelcast.analytic.counting.heaviest import heaviest
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.tiles.flow import Entering, Flow
from kernelcast.analytic.counting.tiles.layouts import PASS_BYTES, VECTOR_BYTES
from kernelcast.analytic.counting.tiles.plan import BLOCK, LANES, WARPGROUPS, Conversion, Plan
from kernelcast.analytic.counting.tiles.products import count_product
from kernelcast.analytic.counting.tiles.resources import (
    WORD_BYTES,
    across_warps,
    registers,
    shared_bytes,
)
from kernelcast.analytic.counting.tiles.tally import Tally
from kernelcast.analytic.counting.tiles.traffic import Traffic
from kernelcast.analytic.ir.geometry import BLOCK as BLOCK_SHAPE
from kernelcast.analytic.ir.geometry import GRID
from kernelcast.analytic.ir.terms import ONE, varies
from kernelcast.analytic.ir.tiles import (
    Product,
    Rearrangement,
    Reduction,
    TileOperation,
    TileProgram,
    axes_of,
)
from kernelcast.analytic.ir.tree import Barrier, Branch, Line, Loop, Path
from kernelcast.analytic.profile import Profile, rejected
from kernelcast.analytic.recorded import COLD, COMPILED_SHARED
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np

# Set-up and exit, which every thread executes; and a loop's counter, test and buffer indices.
_FIXED_INSTRUCTIONS, _LOOP_STEPS = 12, 6
# A shuffle and the operation on its result, in latencies of an ordinary instruction.
_SHUFFLE_STEPS = 7.0
# Indices and masks are computed once for a vector, which mostly has this many elements.
_USUAL_VECTOR = 4
# Reloads of spilled words that are in flight together.
_RELOAD_BATCH = 16
_TENSOR_MEMORY_COLUMNS = 512
# What ptxas needs beside the sums of one wgmma.
_BESIDE_SUMS = 26


class TileCounter:
    def __init__(
        self, program: TileProgram, table: Table, target: Target, *, by_line: bool
    ) -> None:
        warps = np.maximum(table[program.options["num_warps"]], 1)
        table = Table({**table.columns, BLOCK_SHAPE[0].data: warps * target.warp_size}, table.rows)
        self.program, self.table, self.target = program, table, target
        self.execution = Execution(table, target)
        for test, reason in program.requirements:
            self.execution.reject(table[test] == 0, reason)
        is_refused = table.columns.get(COMPILED_SHARED, np.zeros(table.rows)) < 0
        self.execution.reject(is_refused, "Triton's compiler refuses the configuration")
        text = "num_ctas is not modelled; assumed that one block does a program's work"
        self.execution.note(table[program.options["num_ctas"]] > 1, f"{program.line}: {text}")
        self.plan = Plan(program, Flow(program), table, target)
        self.tally = Tally(self.execution, program.line, by_line=by_line)

    def profile(self) -> Profile:
        plan, tally, table = self.plan, self.tally, self.table
        tally.add("instructions", _FIXED_INSTRUCTIONS)
        for node, path in plan.flow.nodes:
            if isinstance(node, Loop | Branch):
                self.execution.check((*path, node))
                tally.move_to((*path, node) if isinstance(node, Loop) else path, node.line)
                tally.issue("branches", 1)
                tally.arithmetic("int", _LOOP_STEPS * isinstance(node, Loop))
                continue
            tally.move_to(path, node.line)
            if isinstance(node, Barrier):
                tally.issue("barriers", 1)
            elif isinstance(node, Product):
                self._check(node)
                count_product(node, path, plan, tally)
            elif isinstance(node, Reduction):
                self._reduction(node)
            elif isinstance(node, TileOperation):
                self._operation(node, path)
        for conversion in plan.conversions:
            self._conversion(conversion)
        traffic = Traffic(plan, tally)
        allotted, least, spill_bytes = self._registers()
        excess, heavy_share = heaviest(self.execution, tally.counts, tally.by_path)
        reuse = traffic.reuse(self.execution)
        for (event, line), amount in reuse.events.items():
            tally.move_to((), line)
            tally.total(event, amount)
        counts, multiplies = tally.counts, [one.unit for one in plan.multipliers.values()]
        passes = counts["shared_load_wavefronts"] + counts["shared_store_wavefronts"]
        stage = {name: counts[name] for name in ("instructions", "warp_sfu", "warp_fp64")}
        stage |= {
            "shared_wavefronts": passes,
            "global_sectors": counts["global_load_sectors"] + counts["global_store_sectors"],
        }
        stage |= {
            f"{name}_on_all_warps": stage[name] for name in ("instructions", "shared_wavefronts")
        }
        return replace(
            rejected(self.execution.problems, self.target.warp_size),
            block=table.side_by_side(BLOCK_SHAPE),
            grid=table.side_by_side(GRID),
            counts=dict(counts),
            dynamic_shared_bytes=self._exact_or(COMPILED_SHARED, shared_bytes(plan)).astype(
                np.int64
            ),
            registers=allotted,
            least_registers=least,
            spill_bytes=spill_bytes,
            local_bytes=spill_bytes,
            matrix_warps=plan.warps
            * np.any([(unit != LANES) & (unit != BLOCK) for unit in multiplies], axis=0)
            * 1.0,
            code_size=tally.code_size,
            block_reuse=reuse.block_reuse,
            read_window_sectors=reuse.read_window_sectors,
            write_window_sectors=reuse.write_window_sectors,
            sparse_sectors=reuse.sparse_sectors,
            is_cold=table.columns[COLD],
            buffer_bytes=table.columns["all buffers"],
            by_stage={(0, name): amount for name, amount in stage.items()},
            assumptions=self.execution.assumptions(self.program.assumptions),
            certain=tally.certain | {"sectors": reuse.certain_sectors},
            excess=excess,
            heavy_share=heavy_share,
            by_line=dict(tally.by_line or {}),
        )

    def _check(self, product: Product) -> None:
        one, reject = self.plan.multipliers[product], self.execution.reject
        rows, columns = one.layout.sizes
        is_too_large = np.maximum(rows / 128, 0.5) * columns > _TENSOR_MEMORY_COLUMNS
        reject(
            (one.unit == BLOCK) & is_too_large, f"{product.line}: the sums exceed the tensor memory"
        )
        sums = np.minimum(one.columns, 256) * product.result.size / 8
        is_short = sums + _BESIDE_SUMS > self.target.registers_per_sm / self.plan.threads
        reject(
            (one.unit == WARPGROUPS) & is_short,
            f"{product.line}: too few registers for the sums of one wgmma",
        )

    def _operation(self, node: TileOperation, path: Path) -> None:
        """What does not change with a loop moves out of it. Indices are shared by vectors."""
        value, plan, shape = node.value, self.plan, node.result.shape
        if not value.unknown and not varies(value, "block", "counter", "arg", "launch"):
            return
        is_index = not value.unknown or plan.is_index(node)
        if value.op == "poly" and shape and is_index:
            return  # the accesses count their addresses
        while path and isinstance(path[-1], Loop) and path[-1].counter not in value.leaves:
            path = path[:-1]
        self.tally.move_to(path, node.line)
        if not is_index:
            each = plan.layout(node).per_thread
        else:
            axes = [
                axis for axis, size in zip(axes_of(shape), shape, strict=True) if size is not ONE
            ]
            moving = np.array([axis in value.leaves for axis in axes], dtype=bool)
            each = np.maximum(plan.usual(shape).held[moving].prod(axis=0) / _USUAL_VECTOR, 1)
        for name, times in node.cost or (("int", not isinstance(node, Rearrangement)),):
            self.tally.arithmetic(name, each * times)
        if isinstance(node, Rearrangement) and node.is_exchange:
            is_spread = plan.operand_layout(node).warps[-1:].any(axis=0)
            self.tally.arithmetic("shuffle", each * ~is_spread)
            self._through_shared(each * is_spread, each * is_spread, 1.0 * is_spread)

    def _through_shared(self, requests: Any, passes: Any, turns: Any) -> None:
        for kind in ("store", "load"):
            self.tally.shared(kind, requests, passes)
        self.tally.issue("barriers", 2 * turns)
        self.tally.add("shared_load_waits", turns)

    def _reduction(self, node: Reduction) -> None:
        """Within each thread, then by shuffles within each warp, then through shared memory."""
        tally, words = self.tally, len(node.operands)
        lanes, warps, results = across_warps(self.plan, node)
        held = self.plan.operand_layout(node).per_thread
        if node.is_scan:  # a thread's run is scanned once, and corrected once
            held, results = 2 * held, np.maximum(held / _USUAL_VECTOR, 1)
        levels = np.log2(lanes * warps)
        for name, times in node.cost:
            tally.arithmetic(name, times * (held - results + results * levels))
        tally.arithmetic("shuffle", results * levels * words)
        tally.add("dependent_steps", levels * _SHUFFLE_STEPS)
        self._through_shared((warps > 1) * results * words, 0, 1.0 * (warps > 1))

    def _conversion(self, conversion: Conversion) -> None:
        user, layout, size, shuffles, scratch = conversion
        path = self.plan.flow.path[user]
        place: tuple[Path, Line] = (
            (path[:-1], user.loop.line) if isinstance(user, Entering) else (path, user.line)
        )
        self.tally.move_to(*place)
        words = np.maximum(layout.per_thread * size / WORD_BYTES, 1)
        self.tally.arithmetic("shuffle", words * shuffles)
        moved = (scratch > 0) * words * WORD_BYTES
        turns = np.where(scratch > 0, layout.sizes.prod(axis=0) * size / np.maximum(scratch, 1), 0)
        self._through_shared(
            moved / VECTOR_BYTES, moved * self.target.warp_size / PASS_BYTES, turns
        )

    def _exact_or(self, name: str, estimated: Array) -> Array:
        exact = self.table.columns.get(name, np.nan)
        return np.where(np.isnan(exact), estimated, exact)

    def _registers(self) -> tuple[Array, Array, Array]:
        """Registers, the fewest there can be, and spilled bytes. Counts the spills' traffic."""
        estimate, tally = registers(self.plan), self.tally
        allotted, least = (
            np.rint(self._exact_or("registers", r)).astype(np.int64)
            for r in (estimate.count, 1 + 0 * estimate.count)
        )
        spill_bytes = self._exact_or("spill_bytes", estimate.spill_bytes)
        if spill_bytes.any():
            # Each spilled word goes out and comes back in each pass over the hottest code.
            paths = dict.fromkeys(path for _, path in self.plan.flow.nodes)
            passes = np.max([self.execution.frequency(path).warps for path in paths], axis=0)
            words = np.maximum(passes, 1) * spill_bytes / WORD_BYTES
            tally.move_to((), self.program.line)
            tally.issue("local_store_requests", words)
            tally.issue("local_load_requests", words)
            tally.add("global_load_waits", words / _RELOAD_BATCH)
        return allotted, least, spill_bytes
