"""What one warp's request costs the memory system, from the addresses of its lanes."""

from kernelcast.analytic.arrays import Array, always_holds, at, distinct_rows
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np, recordable

_WORD_BYTES = 4
_HALF_WARP = 16
# Hash a half-warp's pattern, and one more number, to 64 bits.
_MIXERS = np.cumprod(np.full(_HALF_WARP + 1, 0x5851F42D4C957F2D, dtype=np.int64))


def is_uncoalesced(lines: Array, width: Array | int, target: Target) -> Array:
    """Whether a request touches over twice the lines it needs, which misalignment cannot cause."""
    parts = 2 if target.by_half_warp else 1
    uncoalesced: Array = lines > 2 * parts * np.ceil(target.warp_size / parts * width / LINE_BYTES)
    return uncoalesced


def _sorted_active(addresses: Array, mask: Array) -> Array:
    """Sorted along the lanes, with idle lanes repeating an active one."""
    if not always_holds(mask):
        first = at(addresses, (np.arange(mask.shape[0]), mask.argmax(axis=1), None))
        addresses = np.where(mask, addresses, first)
    return np.sort(addresses, axis=-1)


def most_alike(addresses: Array, mask: Array) -> Array:
    """The most active lanes that have one address."""
    lanes = np.arange(mask.shape[1])
    ordered = np.sort(np.where(mask, addresses, -1 - lanes), axis=1)
    starts = np.where(np.diff(ordered, axis=1, prepend=ordered[:, :1] - 1) != 0, lanes, 0)
    most: Array = (lanes - np.maximum.accumulate(starts, axis=1)).max(axis=1) + 1
    return most


def segments(addresses: Array, mask: Array, step: Array, sizes: tuple[int, ...]) -> list[Array]:
    """The aligned segments of each size that a request touches.

    The result is the mean over all shifts of the request by multiples of `step`, a power of two.
    """
    ordered = _sorted_active(addresses, mask)
    counts = []
    for size in sizes:
        grain = np.minimum(step, size)
        shift = np.log2(grain).astype(np.int64)[:, None]
        cells = ordered >> shift
        gaps = np.minimum(cells[:, 1:] - cells[:, :-1], (size // grain)[:, None])
        counts.append(1 + gaps.sum(axis=1) * grain / size)
    return counts


@recordable
def half_warp_transactions(addresses: Array, mask: Array, step: Array, width: int) -> list[Array]:
    """The sectors and the transactions of a request on capability 1.2 and 1.3.

    A half-warp gets a transaction for each aligned segment that it touches, which shrinks to 32
    bytes while half of it is unused. The result is a mean over shifts, as in `segments`.
    """
    size = SECTOR_BYTES * width if width <= 2 else LINE_BYTES
    halves = addresses.shape[1] // _HALF_WARP
    mask, step = mask.reshape(-1, _HALF_WARP), np.minimum(np.repeat(step, halves), size)
    ordered = _sorted_active(addresses.reshape(mask.shape), mask)
    # Most half-warps repeat one of a few patterns, and each needs up to 32 shifts.
    keyed = np.column_stack([ordered - ordered[:, :1] + ordered[:, :1] % step[:, None], step])
    first, pattern = distinct_rows([keyed @ _MIXERS], len(keyed))
    shifts = size // step[first]
    owner = np.repeat(np.arange(len(first)), shifts)
    shift = (np.arange(len(owner)) % shifts[owner]) * step[first][owner]
    cells = (keyed[first][owner, :-1] + shift[:, None]) // SECTOR_BYTES
    edge = np.ones((len(owner), _HALF_WARP + 1), dtype=bool)
    edge[:, 1:-1] = np.diff(cells // (size // SECTOR_BYTES), axis=1) != 0
    # The highest bit in which a segment's first and last sector differ gives its size.
    sectors = np.array([1, 2, 4, 4])[cells[edge[:, :-1]] ^ cells[edge[:, 1:]]]
    of = np.repeat(owner, edge[:, 1:].sum(axis=1))
    return [
        ((np.bincount(of, amount) / shifts)[pattern] * mask.any(axis=1)).reshape(-1, halves).sum(1)
        for amount in (sectors, None)
    ]


def wavefronts(addresses: Array, mask: Array, width: int, target: Target) -> tuple[Array, Array]:
    """The passes through shared memory that a request takes, and would take without conflicts."""
    rows, lanes = addresses.shape
    words = max(width // _WORD_BYTES, 1)
    if target.by_half_warp:  # a wide access is one request for each of its words
        passes, ideal = _one_broadcast(addresses // _WORD_BYTES, mask, target.banks)
        return passes * words, ideal * words
    units = addresses >> (words * _WORD_BYTES).bit_length() - 1
    banks = max(target.banks // words, 1)
    group = min(banks, lanes)
    passes, ideal = _conflicts(units, mask, group, banks, target.bank_bytes // _WORD_BYTES)
    if words > 1 and group < lanes and target.capability >= 50:
        # Wide loads serve twice the lanes in a pass when neighbours read the same address.
        index = np.arange(lanes)
        paired = np.zeros(rows, dtype=bool)
        for partner in (index ^ 1, index ^ 2):
            paired = paired | ((units == units[:, partner]) | ~mask | ~mask[:, partner]).all(axis=1)
        if paired.any():
            passes[paired], ideal[paired] = _conflicts(
                units[paired], mask[paired], group * 2, banks, 1
            )
    return passes, ideal


def l1_passes(addresses: Array, mask: Array, width: int, target: Target) -> Array:
    """The cycles that a global request takes in the L1, whatever the lines that it touches."""
    if target.warp_size < 64:
        is_banked = width > _WORD_BYTES and target.capability >= 70
        return (
            wavefronts(addresses, mask, width, target)[0] if is_banked else np.ones(mask.shape[0])
        )
    # GCN's address unit takes 16 lanes a cycle if each four are on one word or on neighbouring
    # words. Otherwise it takes four, and a cycle more for each further line among them.
    quads = np.where(mask, addresses, addresses[:, :1]).reshape(mask.shape[0], -1, 4)
    spread = np.ptp(quads, axis=2)
    is_packed = (spread < 4 * width).all(axis=1) & (width <= _WORD_BYTES)
    passes: Array = np.where(
        is_packed, quads.shape[1] / 4, np.minimum(1 + spread / 64, 4).sum(axis=1)
    )
    return passes


@recordable
def _one_broadcast(units: Array, mask: Array, banks: int) -> tuple[Array, Array]:
    """Capability 1.x: a pass broadcasts one word, and serves one lane from each other bank."""
    halves = units.shape[1] // _HALF_WARP
    mask, units = mask.reshape(-1, _HALF_WARP), units.reshape(-1, _HALF_WARP)
    keyed = np.column_stack([np.where(mask, units - units[:, :1], 2**40), mask[:, 0]])
    first, pattern = distinct_rows([keyed @ _MIXERS], len(keyed))
    waiting, units = mask[first], units[first]
    bank = units % banks
    ahead = (bank[:, :, None] == bank[:, None, :]) & np.tri(_HALF_WARP, k=-1, dtype=bool)
    passes = np.zeros(len(first), dtype=np.int64)
    while waiting.any():
        passes += waiting.any(axis=1)
        broadcast = np.take_along_axis(units, waiting.argmax(axis=1)[:, None], axis=1)
        waiting = waiting & (units != broadcast) & (ahead & waiting[:, None, :]).any(axis=2)
    return passes[pattern].reshape(-1, halves).sum(1), mask.any(axis=1).reshape(-1, halves).sum(1)


def _conflicts(
    units: Array, mask: Array, group: int, banks: int, depth: int
) -> tuple[Array, Array]:
    """The most distinct words in one bank, summed over groups of lanes."""
    rows, groups = units.shape[0], units.shape[1] // group
    mask = mask.reshape(-1, group)
    units = units.reshape(-1, group)
    if depth > 1:  # a wide bank delivers `depth` of its words at once
        units = units // (banks * depth) * banks + units % banks
    ordered = _sorted_active(units, mask)
    count, is_new = ordered.shape[0], np.ones(ordered.shape, dtype=bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    slots = (ordered & banks - 1) * count + np.arange(count)[:, None]
    per_bank = np.bincount(slots[is_new], minlength=count * banks).reshape(banks, -1)
    busy = mask.any(axis=1)
    passes = (per_bank.max(axis=0) * busy).reshape(rows, groups).sum(axis=1)
    return passes, busy.reshape(rows, groups).sum(axis=1)
