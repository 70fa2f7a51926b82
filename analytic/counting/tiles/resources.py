"""The shared memory and the registers that Triton gives a kernel."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kernelcast.analytic.arrays import Array, ceil_div, clamp
from kernelcast.analytic.counting.tiles.flow import Entering, Source, result_of
from kernelcast.analytic.counting.tiles.layouts import VECTOR_BYTES, count
from kernelcast.analytic.counting.tiles.plan import BLOCK, LANES, WARPGROUPS, WARPS, Plan
from kernelcast.analytic.counting.tiles.products import STEP_BYTES
from kernelcast.analytic.ir.terms import ONE
from kernelcast.analytic.ir.tiles import Product, Rearrangement, Reduction, TileAccess
from kernelcast.analytic.ir.tree import Loop
from kernelcast.analytic.tracing import np

WORD_BYTES, _BARRIER_BYTES = 4, 8
# With this many stages, AMD interleaves two chained products, and gives each load one buffer.
_CHAINED_STAGES = 4
# How far along the depth a thread reads ahead for a product without matrix units.
_LANE_STEP_BYTES = 12


class _Timeline:
    """How much of something is held after each node."""

    def __init__(self, plan: Plan) -> None:
        self._changes = [np.zeros(plan.table.rows)] * (len(plan.flow.nodes) + 2)

    def hold(self, amount: Any, start: int, end: int | None = None) -> None:
        end = start + 1 if end is None else end
        if end > start:
            self._changes[start] = self._changes[start] + amount
            self._changes[end] = self._changes[end] - amount

    def held(self) -> Array:
        return np.array(self._changes).cumsum(axis=0)


def _joined(node: Reduction) -> Array:
    """Which of the dimensions that are longer than 1 it runs along."""
    long = (at for at, size in enumerate(node.operands[0].shape) if size is not ONE)
    return np.array([at in node.dimensions for at in long], dtype=bool)


def across_warps(plan: Plan, node: Reduction) -> tuple[Array, Array, Array]:
    """The lanes and the warps that a reduction joins, and the results that a thread has."""
    layout, joined = plan.operand_layout(node), _joined(node)
    lanes, warps = (count(bits[joined]).prod(axis=0) for bits in (layout.lanes, layout.warps))
    return lanes, warps, layout.per_thread if node.is_scan else layout.held[~joined].prod(axis=0)


def _hold_for_tensor_memory(plan: Plan, product: Product, timeline: _Timeline) -> None:
    """Its barriers. In a pipeline it runs on by itself, so what is staged for it is held twice."""
    flow, multiplier = plan.flow, plan.multipliers[product]
    if not (is_used := multiplier.unit == BLOCK).any():
        return
    loop, at = next(iter(flow.path[product][-1:]), None), flow.position[product]
    if not isinstance(loop, Loop):
        timeline.hold(is_used * _BARRIER_BYTES, at)
        return
    runs_on = is_used & (plan.table[plan.program.options["num_stages"]] > 1)
    timeline.hold((is_used & ~runs_on) * _BARRIER_BYTES, at)
    timeline.hold(2 * runs_on * _BARRIER_BYTES, flow.position[loop], flow.end[loop] + 1)
    for staged in multiplier.operands:
        if isinstance(staged.source, TileAccess) and not staged.is_hoisted:
            is_plain = plan.transfers[staged.source].stages == 1
            timeline.hold(staged.size_bytes * (runs_on & is_plain), at)


def shared_bytes(plan: Plan) -> Array:
    """The most that is in use at once: pipelines' buffers, operands, and scratch for exchanges."""
    flow, timeline, is_amd = plan.flow, _Timeline(plan), not plan.target.capability
    wide: dict[Source | None, Any] = {}
    for product, multiplier in plan.multipliers.items():
        at, seen = flow.position[product], set(wide)
        for staged in multiplier.operands:
            source = staged.source
            wide[source] = wide.get(source, False) | staged.is_direct & (
                multiplier.unit >= WARPGROUPS
            )
            if source in seen and isinstance(source, TileAccess):
                continue
            start = flow.position[source] if source else at
            end = max(flow.needed_until(source, product) if source else at, at + 1)
            amount = staged.size_bytes * (staged.is_shared & ~staged.is_direct)
            timeline.hold(amount, start, None if is_amd else end)
        _hold_for_tensor_memory(plan, product, timeline)
    for access, transfer in plan.transfers.items():
        if access.kind != "load":
            continue
        at, size = flow.position[access], plan.sizes(access.shape).prod(axis=0) * access.width
        buffers = np.where(
            transfer.stages > 1, transfer.stages - 1 + wide.get(access, 0), transfer.is_bulk
        )
        if is_amd and any(flow.products_after(product) for product in plan.multipliers):
            buffers = np.where(transfer.stages == _CHAINED_STAGES, 1, buffers)
        if is_amd and access not in wide:  # its other loads wait in registers
            continue
        amount = buffers * (size + _BARRIER_BYTES * transfer.is_bulk)
        if (transfer.stages > 1).any():
            loop = flow.path[access][-1]
            timeline.hold(amount, flow.position[loop], flow.end[loop] + 1)
        else:
            ends = (flow.needed_until(access, user) for user in flow.users[access])
            timeline.hold(amount, at, max(ends, default=at) + 1 if access in wide else None)
    for conversion in plan.conversions:
        timeline.hold(conversion.scratch_bytes, flow.position[conversion.user])
    for node, _ in flow.nodes:
        if isinstance(node, Reduction):
            _, warps, held = across_warps(plan, node)
            sizes = plan.sizes(node.operands[0].shape)
            results = np.delete(sizes, node.dimensions, axis=0).prod(axis=0)
            each = sum(operand.size for operand in node.operands)
            turns = np.maximum(held * node.operands[0].size // VECTOR_BYTES, 1)
            if node.is_scan:  # each of a thread's runs along the axis has a sum of its own
                layout = plan.operand_layout(node)
                runs = layout.registers & ~(layout.lanes ^ (layout.lanes - 1))
                turns = 1 / count(runs[_joined(node)]).prod(axis=0)
            timeline.hold((warps > 1) * warps * results * each // turns, flow.position[node])
        elif isinstance(node, Rearrangement) and node.is_exchange:
            whole = plan.sizes(node.operands[0].shape).prod(axis=0) * node.operands[0].size
            is_spread = plan.operand_layout(node).warps[-1:].any(axis=0)
            timeline.hold(whole * is_spread, flow.position[node])
    return np.asarray(timeline.held().max(axis=0), np.int64)


class Demand(NamedTuple):
    """What competes for a thread's registers at the worst place, in words."""

    # Tiles that are held, and those among the tiles that have been loaded and not yet used.
    tiles: Array
    loads: Array
    # Addresses that a loop keeps.
    addresses: Array
    # A product's operands: for one step along its depth, and for all.
    step: Array
    fragments: Array


def demand(plan: Plan) -> Demand:
    flow = plan.flow
    tiles, loads, addresses, step, fragments = timelines = [_Timeline(plan) for _ in Demand._fields]
    lanes = plan.target.warp_size * WORD_BYTES
    for source in flow.inputs:
        result, users = result_of(source), flow.users[source]
        words = plan.layout(source).per_thread * result.size / WORD_BYTES
        is_store = isinstance(source, TileAccess) and source.kind == "store"
        if is_store or result.dtype == "int1" or plan.is_index(source):
            continue
        computing = [
            user
            for user in users
            if not (isinstance(user, Rearrangement) and user.order)
            and not (
                isinstance(user, Product)
                and source in [one.source for one in plan.multipliers[user].operands]
            )
        ]
        makers = flow.bottoms.get(source, ()) if isinstance(source, Entering) else (source,)
        in_memory = [
            plan.multipliers[one].unit == BLOCK for one in makers if isinstance(one, Product)
        ]
        if in_memory and all(
            isinstance(user, Product) or flow.path[user] != flow.path[source] for user in users
        ):
            words = words * ~in_memory[0]
        for start, end in flow.lives(source, computing):
            tiles.hold(words, start, end)
        if isinstance(source, TileAccess):
            transfer, at = plan.transfers[source], flow.position[source]
            last = max((flow.position[user] for user in users), default=at)
            loads.hold(words * ~transfer.is_copied * (not transfer.is_bulk), at, last + 1)
    for access, transfer in plan.transfers.items():
        loops = [one for one in flow.path[access] if isinstance(one, Loop)]
        if loops and not transfer.is_bulk:
            # Those of one row differ by constants.
            held = plan.layouts[access].held
            along = np.take_along_axis(held, transfer.fastest[None], 0)[0] if len(held) else 1
            rows = np.where(
                transfer.vector > 1, held.prod(axis=0) / along, held.prod(axis=0) / along**0.5
            )
            addresses.hold(2 * rows, flow.position[loops[-1]], flow.end[loops[-1]] + 1)
    for product, one in plan.multipliers.items():
        at = flow.position[product]
        for side, (staged, extent) in enumerate(
            zip(one.operands, (one.rows, one.columns), strict=True)
        ):
            size = product.operands[side].size
            whole = np.where(
                one.unit == LANES,
                one.layout.held[side] * one.depth,
                extent * one.depth * size / lanes,
            )
            steps = np.maximum(
                one.depth * size / np.where(one.unit == LANES, _LANE_STEP_BYTES, STEP_BYTES), 1
            )
            is_read = one.unit <= WARPS
            is_held = np.where(
                staged.is_shared,
                is_read & staged.is_hoisted & (one.unit == WARPS),
                one.unit != BLOCK,
            )
            start = flow.position[staged.source] if staged.source else at
            tiles.hold(
                whole * is_held,
                start,
                flow.needed_until(staged.source, product) if staged.source else at,
            )
            step.hold(whole / steps * (is_read & ~is_held), at)
            fragments.hold(
                np.where(one.unit == LANES, whole / steps, whole) * (is_read & ~is_held), at
            )
    held = np.array([timeline.held() for timeline in timelines])
    worst = np.tensordot(_NEEDED[2:], held, 1).argmax(axis=0)
    return Demand(*held[:, worst, np.arange(plan.table.rows)])


# Registers for any kernel, for one with products, and for each word of Demand: those without which
# ptxas spills, and those that it takes where it can. Fitted to seed 0 of
# benchmarks/triton_compiler.py.
_NEEDED = (12.0, 14.0, 0.97, 0.3, 0.7, 1.2, 0.25)
_WANTED = (12.5, 15.0, 0.96, 0.4, 1.0, 0.35, 0.22)
# Words of stack for each word too many. Values that are spilled in turn do not share their slots.
_SPILLS_PER_WORD = 3


@dataclass(frozen=True)
class Registers:
    count: Array
    limit: Array
    spill_bytes: Array


def registers(plan: Plan) -> Registers:
    target, asked = plan.target, plan.table[plan.program.options["maxnreg"]]
    room = target.registers_per_sm // (ceil_div(plan.warps, 4) * 4 * target.warp_size) // 8 * 8
    limit = clamp(
        np.where(asked > 0, np.minimum(asked, room), room), 16, target.max_registers_per_thread
    )
    ones = np.ones(plan.table.rows)
    words = np.array([ones, ones * bool(plan.multipliers), *demand(plan)])
    needed, wanted = np.dot(_NEEDED, words), np.dot(_WANTED, words)
    # Fragments can be read later than ptxas would like, so they spill little.
    excess, pressing = (
        np.maximum(n - limit, 0) for n in (needed, needed - _NEEDED[-1] * words[-1])
    )
    spilt = np.ceil(excess / WORD_BYTES + pressing * _SPILLS_PER_WORD) * WORD_BYTES
    return Registers(np.where(spilt > 0, limit, np.minimum(wanted, limit)), limit, spilt)
