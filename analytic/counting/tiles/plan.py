"""Triton's decisions for each configuration: layouts, vector widths, matrix units and pipelines."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.tiles import layouts
from kernelcast.analytic.counting.tiles.alignment import Alignment
from kernelcast.analytic.counting.tiles.flow import Entering, Flow, Source, result_of
from kernelcast.analytic.counting.tiles.layouts import VECTOR_BYTES, Layout
from kernelcast.analytic.ir.terms import ONE, Term
from kernelcast.analytic.ir.tiles import (
    Product,
    Rearrangement,
    Reduction,
    Shape,
    TileAccess,
    TileProgram,
    axes_of,
    squeezed,
)
from kernelcast.analytic.ir.tree import Loop
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np

# What multiplies: the ordinary lanes, each warp, groups of four warps, or one unit for the block.
LANES, WARPS, WARPGROUPS, BLOCK = range(4)
_LEAST_COPY_BYTES = 4
_CDNA = ("gfx908", "gfx90a", "gfx94", "gfx95")


class Transfer(NamedTuple):
    """How an access moves its tile."""

    # The contiguous dimension, of those longer than 1, and the elements in one instruction.
    fastest: Array
    vector: Array
    # The stages of its pipeline, 1 without one; and whether it goes straight to shared memory.
    stages: Array
    is_copied: Array
    is_bulk: bool


class Staged(NamedTuple):
    """An operand of a product on its way through shared memory."""

    source: Source | None
    size_bytes: Array
    # Whether it passes there at all, and whether a pipeline's buffer serves as it is.
    is_shared: Array
    is_direct: Array
    is_along_depth: Array
    # Whether it is made outside the product's loop.
    is_hoisted: bool


@dataclass
class Multiplier:
    unit: Array
    # Of the last two dimensions.
    layout: Layout
    # A warp's rows and columns, with padding; the depth; and the products of a batch that it has.
    rows: Array
    columns: Array
    depth: Array
    batch: Array
    operands: list[Staged] = field(default_factory=list)


class Conversion(NamedTuple):
    user: Source
    layout: Layout
    size: int
    shuffles: Array
    scratch_bytes: Array


class Plan:
    """Layouts are those of the dimensions that are longer than 1."""

    def __init__(self, program: TileProgram, flow: Flow, table: Table, target: Target) -> None:
        self.program, self.flow, self.table, self.target = program, flow, table, target
        self.warps = np.maximum(table[program.options["num_warps"]], 1)
        self.threads = self.warps * target.warp_size
        self.transfers: dict[TileAccess, Transfer] = {}
        self.multipliers: dict[Product, Multiplier] = {}
        self.conversions: list[Conversion] = []
        self.layouts: dict[Source, Layout] = {}
        # The tiles whose layout follows from a product's, which the compiler prefers.
        self._multiplied: set[Source] = set()
        self._alignments: dict[Term | None, Alignment] = {}
        self._defaults: dict[Shape, Layout] = {}
        self._coalesce([node for node in flow.inputs if isinstance(node, TileAccess)])
        products = [node for node in flow.inputs if isinstance(node, Product)]
        for product in reversed(products):
            self._choose_unit(product)
        for _ in range(2 if flow.bottoms else 1):  # a loop's tile has the layout of its last value
            for source in flow.inputs:
                self._propagate(source)
        for product in products:
            self.multipliers[product].operands = [self._stage(product, side) for side in range(2)]
        for source in flow.inputs:
            self._convert(source)

    def sizes(self, shape: Shape) -> Array:
        sizes = [np.maximum(self.table[size], 1) for size in shape]
        return np.array(sizes, dtype=np.int64).reshape(len(shape), self.table.rows)

    def usual(self, shape: Shape) -> Layout:
        """The layout of a tile that nothing else decides."""
        if (shape := squeezed(shape)) not in self._defaults:
            self._defaults[shape] = layouts.blocked(
                self.sizes(shape), len(shape) - 1, 1, self.warps, self.target.warp_size
            )
        return self._defaults[shape]

    def _coalesce(self, accesses: list[TileAccess]) -> None:
        """Loads of one shape share the widest layout among them. A store keeps its own."""
        found = {access: self._widths(access) for access in accesses}
        for access, (fastest, aligned, unmasked) in found.items():
            sizes = self.sizes(squeezed(access.shape))
            peers = (
                np.where(theirs[0] == fastest, theirs[1], 1)
                for other, theirs in found.items()
                if other.shape == access.shape and access.kind == "load"
            )
            held = np.minimum(
                reduce(np.maximum, peers, aligned),
                np.maximum(sizes.prod(axis=0) // self.threads, 1),
            )
            self.layouts[access] = layouts.blocked(
                sizes, fastest, held, self.warps, self.target.warp_size
            )
            vector = np.minimum(np.minimum(held, aligned), unmasked)
            is_bulk = access.is_described and self.target.capability >= 90
            stages = self._stages(access)
            can_copy = is_bulk | (self.target.capability >= 80) & (
                vector * access.width >= _LEAST_COPY_BYTES
            )
            is_wide = vector * access.width >= _LEAST_COPY_BYTES
            stages = np.where(can_copy if self.target.capability else is_wide, stages, 1)
            self.transfers[access] = Transfer(
                fastest, vector, stages, can_copy & (stages > 1), is_bulk
            )

    def _widths(self, access: TileAccess) -> tuple[Array, Array, Array]:
        """The contiguous dimension, and the vectors that the address and the mask allow there."""
        zero = np.zeros(self.table.rows, dtype=np.int64)
        fastest, longest, aligned, unmasked = zero, zero, zero + 1, zero + 1
        own = (
            pair
            for pair in zip(axes_of(access.shape), access.shape, strict=True)
            if pair[1] is not ONE
        )
        for dimension, (axis, size) in enumerate(own):
            analyse = self._alignments.setdefault(
                axis, Alignment(self.table, axis, self.program.unspecialised)
            )
            runs = analyse(access.written[0], access.width)
            length = np.minimum(runs.consecutive, self.table[size])
            most = np.minimum(length, VECTOR_BYTES // access.width)
            whole = most if access.is_described else clamp(runs.divisor // access.width, 1, most)
            same = most if access.is_described else analyse(access.written[1]).equal
            is_better = length >= longest
            fastest, longest, aligned, unmasked = (
                np.where(is_better, new, old)
                for new, old in zip(
                    (dimension, length, whole, same),
                    (fastest, longest, aligned, unmasked),
                    strict=True,
                )
            )
        return fastest, np.maximum(aligned, 1), np.maximum(unmasked, 1)

    def _stages(self, access: TileAccess) -> Array:
        """An innermost loop's loads are pipelined if they feed a product, or if it says so."""
        loop, ones = (
            next(iter(self.flow.path[access][-1:]), None),
            np.ones(self.table.rows, np.int64),
        )
        if (
            access.kind != "load"
            or not access.shape
            or not isinstance(loop, Loop)
            or loop.tests_data
        ):
            return ones
        asked = self.program.stages.get(loop.counter)
        if any(isinstance(node, Loop) for node in loop.body) or not (
            asked or self.flow.products_after(access)
        ):
            return ones
        if any(
            isinstance(user, TileAccess) and user.kind == "load" for user in self.flow.users[access]
        ):
            return ones
        stages = np.maximum(self.table[asked or self.program.options["num_stages"]], 1)
        if all(leaf.op == "param" for leaf in loop.trips.leaves):  # one iteration is no loop
            stages = np.where(self.table[loop.trips] > 1, stages, 1)
        return np.asarray(stages)

    def _unit(self, product: Product, sizes: Array) -> Array:
        capability, precision, warps = self.target.capability, product.precision, self.warps
        unit, on_lanes = (np.full(self.table.rows, one) for one in (WARPS, LANES))
        if not capability:
            is_rdna = self.target.name.startswith(("gfx11", "gfx12")) and "32" not in precision
            return unit if self.target.name.startswith(_CDNA) or is_rdna else on_lanes
        if precision == "float32" or capability < (75 if precision in ("float16", "int8") else 80):
            return on_lanes
        is_wide = (sizes[0] >= 64) & (sizes[1] >= 8) & (warps >= 4)
        is_wide &= precision != "float64" and len(product.result.shape) == 2
        if capability // 10 == 9:
            return np.where(is_wide, WARPGROUPS, unit)
        return np.where(is_wide & (warps <= 8) & (100 <= capability < 120), BLOCK, unit)

    def _choose_unit(self, product: Product) -> None:
        """Products in a chain keep a warp on whole rows or columns, as the last of them prefers."""
        whole, later = self.sizes(product.result.shape), self.flow.products_after(product)
        sizes, batch = whole[-2:], whole[:-2].prod(axis=0)
        warps, unit = np.maximum(self.warps // batch, 1), self._unit(product, sizes)
        is_first = bool(later)
        is_chained = is_first or any(
            product in self.flow.products_after(other)
            for other in self.flow.inputs
            if isinstance(other, Product)
        )
        least: tuple[Any, Any] = (16, 8)
        if self.target.capability:
            last = self.sizes(
                max([product, *later], key=self.flow.position.__getitem__).result.shape
            )
            down = layouts.split_evenly(sizes, warps, least)
            down = np.where(last[-2] >= last[-1], warps, 1) if is_chained else down
            layout = layouts.for_warps(sizes, down, warps)
            if (unit == WARPGROUPS).any():
                down = warps if is_first else clamp(sizes[0] // 16, 1, warps)
                layout = layouts.for_warpgroups(sizes, down, warps).where(
                    unit == WARPGROUPS, layout
                )
            if (unit == BLOCK).any():
                layout = layouts.for_tensor_memory(sizes, warps).where(unit == BLOCK, layout)
        else:
            side = np.where(sizes.min(axis=0) >= 32, 32, 16)
            down = layouts.split_evenly(sizes, warps, (2 * side, side))
            down = warps if is_first else clamp(sizes[0] // side, 1, warps) if is_chained else down
            layout, least = layouts.for_waves(sizes, down, warps, side), (side, side)
        if (unit == LANES).any():
            layout = layouts.for_lanes(sizes, warps, self.target.warp_size).where(
                unit == LANES, layout
            )
        rows, columns = (
            np.maximum(size, np.where(unit == LANES, 1, one))
            for size, one in zip(sizes // layouts.count(layout.warps), least, strict=True)
        )
        depth, each = self.table[product.operands[0].shape[-1]], np.maximum(batch // self.warps, 1)
        self.multipliers[product] = Multiplier(unit, layout, rows, columns, depth, each)
        if len(whole) > 2:
            over = (np.minimum(batch, self.warps) - 1)[None]
            layout = Layout(
                whole,
                np.concatenate([0 * over, layout.lanes]),
                np.concatenate([over, layout.warps]),
            )
        self.layouts[product] = layout.take(
            at for at, size in enumerate(product.result.shape) if size is not ONE
        )
        self._multiplied.add(product)

    def _alike(self, sources: Any, shape: Shape) -> list[Source]:
        """Those that have this shape, with the one first whose layout wins."""
        found = [
            s
            for s in sources
            if s in self.layouts and squeezed(result_of(s).shape) == squeezed(shape)
        ]
        return sorted(found, key=lambda source: source not in self._multiplied)

    def operand_layout(self, node: Reduction | Rearrangement) -> Layout:
        shape = node.operands[0].shape
        homes = self._alike(self.flow.inputs.get(node, ()), shape)
        return self.layouts[homes[0]] if homes else self.usual(shape)

    def _propagate(self, source: Source) -> None:
        if isinstance(source, TileAccess | Product):
            return
        shape, inputs = result_of(source).shape, self.flow.inputs[source]
        if isinstance(source, Reduction | Rearrangement):
            whole, layout = source.operands[0].shape, self.operand_layout(source)
            long = [at for at, size in enumerate(whole) if size is not ONE]
            homes = self._alike(inputs, whole)
            if isinstance(source, Reduction):
                gone = () if source.is_scan else source.dimensions
                layout = layout.take(new for new, old in enumerate(long) if old not in gone)
            elif source.order:
                layout = layout.take(long.index(old) for old in source.order if old in long)
            elif squeezed(whole) != squeezed(shape):
                layout, homes = self.usual(shape), []
        else:
            homes = self._alike(
                (*self.flow.bottoms.get(source, ()), *inputs)
                if isinstance(source, Entering)
                else inputs,
                shape,
            )
            if not homes:  # made of smaller tiles, and so in whatever layout its user has
                return
            layout = self.layouts[homes[0]]
        self.layouts[source] = layout
        if homes and homes[0] in self._multiplied:
            self._multiplied.add(source)

    def is_index(self, source: Source) -> bool:
        """Whether it is an address or a mask that only depends on loaded scalars or rows."""
        return source not in self.layouts and "float" not in result_of(source).dtype.split("<")[0]

    def layout(self, source: Source) -> Layout:
        return self.layouts.get(source) or self.usual(result_of(source).shape)

    def _stage(self, product: Product, side: int) -> Staged:
        operand, multiplier = product.operands[side], self.multipliers[product]
        source, is_transposed = self.flow.origin(operand.value)
        no = np.zeros(self.table.rows, dtype=bool)
        is_shared, is_direct, is_along_depth = ~no, no, ~no
        if isinstance(source, TileAccess):
            transfer = self.transfers[source]
            is_last = transfer.fastest == len(squeezed(source.shape)) - 1
            is_along_depth = is_last ^ is_transposed ^ bool(side)
            # The wide units transpose only 16-bit types.
            can_read = (multiplier.unit <= WARPS) | is_along_depth | (operand.size == 2)
            is_direct = ((transfer.stages > 1) | transfer.is_bulk) & can_read
        elif source in self._multiplied and source and not side and not is_transposed:
            # A warp's sums serve as its left operand, if no warps share a row.
            own = self.layout(source).warps
            is_needed_whole = multiplier.layout.warps[1].astype(bool) & (multiplier.unit == WARPS)
            if not self.target.capability:  # each wave may have all of it
                is_needed_whole = is_needed_whole & own.any(axis=0)
            is_split = own[-1:].any(axis=0) | is_needed_whole
            is_shared = (is_split & (multiplier.unit != BLOCK)) | (multiplier.unit == LANES)
        loops = [one for one in self.flow.path[product] if isinstance(one, Loop)]
        is_hoisted = bool(loops) and (source is None or loops[-1] not in self.flow.path[source])
        size = self.sizes(operand.shape).prod(axis=0) * operand.size
        return Staged(source, size, is_shared, is_direct, is_along_depth, is_hoisted)

    def _convert(self, user: Source) -> None:
        """Where a tile meets one of another layout, or a store's."""
        if isinstance(user, Product | Reduction | Rearrangement):
            return
        target = self.layout(user)
        for source in self._alike(self.flow.inputs[user], result_of(user).shape):
            if self.layouts[source] is not target and len(target.sizes):
                size = result_of(source).size
                shuffles, scratch = layouts.exchange(
                    self.layouts[source], target, size, self.target.capability
                )
                if isinstance(source, TileAccess):  # a small tile is loaded again instead
                    scratch = scratch * (target.sizes.prod(axis=0) >= self.threads)
                is_store = isinstance(user, TileAccess) and user.kind == "store"
                if is_store and source in self._multiplied and not self.target.capability:
                    continue  # AMD's matrix layouts are stored as they are
                if isinstance(user, TileAccess) and self.transfers[user].is_bulk:
                    shuffles, scratch = shuffles & False, target.sizes.prod(axis=0) * size
                self.conversions.append(Conversion(user, target, size, shuffles, scratch))
