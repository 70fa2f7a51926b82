"""Counts tl.dot: the operands' way through shared memory, and the work of the units."""

from kernelcast.analytic.counting.tiles.layouts import PASS_BYTES, VECTOR_BYTES, count
from kernelcast.analytic.counting.tiles.plan import (
    BLOCK,
    LANES,
    WARPGROUPS,
    WARPS,
    Multiplier,
    Plan,
    Staged,
)
from kernelcast.analytic.counting.tiles.tally import Tally
from kernelcast.analytic.ir.tiles import Product, TileAccess
from kernelcast.analytic.ir.tree import NARROW_SUMS, Loop, Path
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np

# One instruction goes this many bytes along the depth, and ldmatrix reads this many for a warp.
STEP_BYTES, _FRAGMENT_BYTES = 32, 512
# In latencies of an ordinary instruction: from one step of a sum to the next.
_STEP_LATENCY = 8.0
# What a warpgroup waits for its products to drain, and a warp for its fragments, in latencies of
# shared memory. Fitted to the triton-matmul set.
_DRAIN_WAITS, _FRAGMENT_WAITS = 6.0, 4.0
# One after the operands are written to shared memory, and one before they are overwritten.
_BARRIERS = 2.0


def element_of(product: Product, target: Target) -> str:
    """The type that the matrix units multiply in."""
    name = product.precision
    if name.startswith("float8"):
        is_native = target.capability >= 89 or target.name.startswith(("gfx94", "gfx95"))
        name = "float8" if is_native else "float16"
    if name == "tfloat32" and not target.capability and not target.name.startswith("gfx94"):
        return "float32"
    is_narrow = product.result.size == 2 and name in ("float16", "float8")
    return name.removeprefix("u") + NARROW_SUMS * is_narrow


def count_product(product: Product, path: Path, plan: Plan, tally: Tally) -> None:
    one, size = plan.multipliers[product], product.operands[0].size
    tally.move_to(path, product.line)
    on_lanes, is_wide = one.unit == LANES, one.unit >= WARPGROUPS
    steps = np.maximum(one.depth * size / STEP_BYTES, 1) * one.batch * product.passes
    work = one.rows * one.columns * one.depth * one.batch * product.passes
    if on_lanes.any():
        kind = {8: "fp64", 1: "int"}.get(size, "fp32")
        tally.arithmetic(kind, on_lanes * one.layout.per_thread * one.depth * one.batch)
    if not on_lanes.all():
        tally.add(f"matrix_{element_of(product, plan.target)}", work * ~on_lanes)
        tally.add("matrix_by_warps", work * (one.unit == WARPS) * (size < 8))
        instructions = one.rows / 16 * np.where(is_wide, 1, one.columns / 8) * steps
        tally.arithmetic(
            "tensor", instructions * ~on_lanes / np.where(one.unit == BLOCK, plan.warps, 1)
        )
        tally.add("dependent_steps", steps * _STEP_LATENCY * (one.unit == WARPS))
    tally.add("shared_load_waits", np.where(is_wide, _DRAIN_WAITS, _FRAGMENT_WAITS))
    moves = [staged.is_shared & (not staged.is_hoisted) for staged in one.operands]
    tally.issue("barriers", _BARRIERS * (moves[0] | moves[1]))
    for side, staged in enumerate(one.operands):
        loops = [depth for depth, region in enumerate(path) if isinstance(region, Loop)]
        made = path[: loops[-1]] if staged.is_hoisted else path
        tally.move_to(made, product.line)
        _store(staged, product, plan, tally)
        _read(staged, side, product, one, tally, made, path)


def _store(staged: Staged, product: Product, plan: Plan, tally: Tally) -> None:
    """An operand that no copy has put into shared memory goes there from registers."""
    each, vector = staged.size_bytes / plan.warps, np.full(plan.table.rows, VECTOR_BYTES // 2)
    is_stored = staged.is_shared
    if isinstance(staged.source, TileAccess):
        transfer = plan.transfers[staged.source]
        is_buffered = transfer.is_copied | transfer.is_bulk
        is_stored = ~(staged.is_direct & is_buffered)
        # What a wide unit cannot transpose is read back, and stored element by element.
        is_turned = is_buffered & is_stored
        vector = np.where(is_turned, 1, transfer.vector) * staged.source.width
        tally.shared("load", is_turned * each / _FRAGMENT_BYTES, is_turned * each / PASS_BYTES)
    tally.shared(
        "store", is_stored * each / (vector * tally.warp_size), is_stored * each / PASS_BYTES
    )


def _read(
    staged: Staged,
    side: int,
    product: Product,
    one: Multiplier,
    tally: Tally,
    made: Path,
    path: Path,
) -> None:
    size = product.operands[side].size
    each = (one.rows, one.columns)[side] * one.depth * one.batch * size * staged.is_shared
    by_warps = one.unit == WARPS
    # ldmatrix transposes only 16-bit types.
    per_request = np.where(
        staged.is_along_depth | (size == 2), _FRAGMENT_BYTES, tally.warp_size * size
    )
    tally.shared("load", by_warps * each / per_request, by_warps * each / PASS_BYTES)
    tally.move_to(path, product.line)
    # The four warps of a group share the right operand, for each 64 rows that they have.
    read = each if not side else each * one.rows / np.where(one.unit == BLOCK, 128, 64)
    tally.add("matrix_operand_bytes", (one.unit >= WARPGROUPS) * read)
    tally.add("shared_load_wavefronts", (one.unit >= WARPGROUPS) * read / PASS_BYTES)
    if (on_lanes := one.unit == LANES).any():
        # Nothing is swizzled here, so lanes that read along the depth meet in the same banks.
        held, lanes = one.layout.held[side], count(one.layout.lanes[side])
        vector = np.where(staged.is_along_depth, VECTOR_BYTES // size, np.minimum(held, 4))
        requests = on_lanes * held * one.depth * one.batch / vector
        least = np.maximum(lanes * vector * size / PASS_BYTES, 1)
        passes = np.where(staged.is_along_depth, np.maximum(lanes, least), least)
        tally.shared("load", requests, requests * passes)
        tally.add("shared_conflict_wavefronts", requests * (passes - least))
