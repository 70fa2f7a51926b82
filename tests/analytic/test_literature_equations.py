"""Each model on the inputs of its paper, with no source."""

import math

import numpy as np
import pytest

from kernelcast.analytic.gpu.literature import hong_kim, jang, kothapalli, torres, zhang_owens
from kernelcast.analytic.gpu.occupancy import occupancy
from kernelcast.features.registry import registry


def one_row(kind, **values):
    return kind(**{name: np.array([float(value)]) for name, value in values.items()})


def hong_kim_example(**changes):
    values = {
        "compute": 27,
        "uncoalesced": 6,
        "coalesced": 0,
        "barriers": 6,
        "transactions": 32,
        "bytes_per_warp": 128,
        "blocks": 80,
        "resident_blocks": 5,
        "resident_warps": 20,
    }
    machine = hong_kim.Machine(1, 80, latency=420, uncoalesced_delay=10, coalesced_delay=4)
    return hong_kim.predict(one_row(hong_kim.Inputs, active_sms=16, **values | changes), machine)


def test_hong_kim_worked_example():
    result = hong_kim_example()
    assert (result.mwp, result.cwp, result.regime) == (2.28125, 20, "memory")
    assert result.cycles == 50_728.1875
    assert result.cycles == pytest.approx(50_738, rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "regime", "cycles"),
    [
        # Mem + Comp + Comp/m, with two warps.
        ({"resident_warps": 2}, "few_warps", 6 * 420 + 132 + 22),
        # L + Comp N.
        ({"compute": 194}, "compute", 420 + 800 * 20),
        # The paper's second case would give less than Comp N.
        ({"compute": 1994}, "compute", 8000 * 20),
        ({"coalesced": 0}, "compute", 108 * 20),
    ],
)
def test_hong_kim_regimes(changes, regime, cycles):
    result = hong_kim_example(**{"uncoalesced": 0, "coalesced": 6, "barriers": 0} | changes)
    assert (result.regime, result.cycles) == (regime, pytest.approx(cycles))


def thread_model(blocks, warps, compute, memory):
    work = one_row(
        kothapalli.Inputs,
        blocks=blocks,
        warps_per_block=warps,
        compute_cycles=compute,
        memory_cycles=memory,
    )
    return kothapalli.predict(work, kothapalli.Machine())


def test_kothapalli_matrix_multiply():
    n = 128
    result = thread_model(n * n / 256, 8, 760 * n / 16, 240 * n / 16)
    assert result.max_ms == pytest.approx(0.11225, rel=1e-4)
    assert result.sum_ms == pytest.approx(0.14769, rel=1e-4)
    assert result.bottleneck == "compute"


def test_kothapalli_list_ranking():
    n = 2**22
    result = thread_model(n / (512 * math.log2(n)), 16, 0, 4 * math.log2(n) * 3 * 500)
    assert (result.time_ms, result.bottleneck) == (pytest.approx(21.12), "memory")


def test_kothapalli_access_costs():
    machine = kothapalli.Machine()
    assert machine.global_cycles(np.array([1, 16])).tolist() == [501, 32.25]
    assert machine.shared_cycles(np.array([1, 16])).tolist() == [4, 64]


def staged(resident_blocks, warps=32, blocks=30):
    """1 ms each, at 32 warps, of instructions in one stage and of shared memory in the next."""
    none, warps = np.zeros(1), np.array([warps])
    stages = (
        zhang_owens.Stage((np.array([9.33e6]), none, none), none, none, warps, warps),
        zhang_owens.Stage((none, none, none), np.array([1165e6]), np.array([16e6]), warps, warps),
    )
    values = {"blocks": blocks, "resident_blocks": resident_blocks, "active_sms": 30}
    values |= {"bytes_in_flight": 1e6, "arithmetic_share": 1, "conflict_degree": 2}
    values |= {"shared_per_arithmetic": 1, "uncoalesced_share": 0, "useful_share": 1}
    work = zhang_owens.Inputs(stages, **{name: np.array([v]) for name, v in values.items()})
    return zhang_owens.predict(work, zhang_owens.Machine())


def test_zhang_owens_stages_overlap_only_between_blocks():
    assert staged(1).time_ms == pytest.approx(2, rel=1e-3)
    assert staged(2).time_ms == pytest.approx(1, rel=1e-3)


def test_zhang_owens_shared_memory_needs_more_warps_than_instructions():
    result = staged(2, warps=6)
    assert result.instruction_ms == pytest.approx(9.33 / 8.39, rel=1e-3)
    assert result.shared_ms == pytest.approx(1165 / 870, rel=1e-3)
    assert (result.bottleneck, result.next_bottleneck) == ("shared", "instructions")
    assert result.causes == "bank conflicts"
    assert staged(2, warps=4).causes != staged(2, warps=32).causes


def test_zhang_owens_favours_multiples_of_ten_blocks():
    assert staged(2).global_ms == pytest.approx(0.1)
    assert staged(2, blocks=31).global_ms == pytest.approx(0.1 * 40 / 31)


def test_jang_balances_at_four_bundles_for_each_fetch():
    work = one_row(
        jang.Inputs, threads=2**20, bundles=40, operations=100, fetches=10, bytes=4, registers=20
    )
    result = jang.predict(work, jang.Machine())
    assert result.alu_ms == pytest.approx(result.fetch_ms)
    assert (result.alu_fetch_ratio, result.packing, result.wavefronts) == (1, 0.5, 12)


def test_torres_full_occupancy_on_fermi():
    device, sizes = registry().device("gtx-480"), np.arange(32, 1025, 32)
    fraction = dict(zip(sizes, occupancy(device, sizes, 20, 0).fraction, strict=True))
    assert [size for size in sizes if fraction[size] == 1] == [192, 256, 384, 512, 768]
    assert fraction[128] == fraction[1024] == 2 / 3
    assert torres.full_sizes(device, np.array([20]), np.array([0])) == (192, 768)


def test_camping_equals_a_count_of_every_address():
    rng = np.random.default_rng(0)
    strides, steps = (
        4 * rng.choice([0, 1, 32, 96, 1024, -6144], (40, 4)),
        rng.integers(1, 9, (40, 4)),
    )
    steps[0, 2] = 500  # longer than the mapping's period
    found = torres.camping(strides, steps, torres.Machine())
    for stride, count, camping in zip(strides, steps, found, strict=True):
        addresses = stride @ np.indices(count).reshape(4, -1)
        assert camping == pytest.approx(
            np.bincount(addresses // 256 % 6).max() / len(addresses) * 6
        )
