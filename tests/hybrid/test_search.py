import numpy as np
import pandas as pd
import pytest

import kernelcast as kc
from kernelcast.tuning import ranking, search


@pytest.fixture(scope="module")
def times(made_up_runs):
    runs = made_up_runs()
    return dict(zip(map(tuple, runs.iloc[:, :3].to_numpy().tolist()), runs["time_ms"], strict=True))


def test_finds_a_fast_configuration_in_few_runs(stencil, times):
    found = kc.Search(stencil, device="t4")
    for _ in range(8):
        config = found.ask()
        found.tell(config, times[tuple(config.values())])
    assert found.best[1] <= 1.1 * min(times.values())  # the least time is lucky in its noise


def test_a_wrong_analytic_model_does_not_trap_it(stencil, times):
    found = kc.Search(stencil, device="t4")
    for _ in range(40):
        config = found.ask()
        found.tell(config, 1 / times[tuple(config.values())])
    assert found.best[1] <= 1.05 / max(times.values())


def test_every_configuration_comes_once_and_only_if_it_can_launch(write_kernel):
    kernel = write_kernel(
        "__global__ void k(float *a) { a[threadIdx.x] = 1; }",
        block="B",
        parameters={"B": [32, 64, 2048, 128]},
    )
    found = kc.Search(kernel, device="t4")
    asked = [found.ask(), *found.ask(5)]
    assert sorted(config["B"] for config in asked) == [32, 64, 128]
    assert (found.ask(), found.ask(2)) == (None, [])
    found.tell(asked, [None] * 3)
    assert (found.best, found.gain_left()) == (None, None)


def test_it_learns_where_runs_fail(stencil, times):
    found, failures = kc.Search(stencil, device="t4"), []
    for _ in range(30):
        config = found.ask()
        failures.append(config["BLOCK_X"] >= 32)
        found.tell(config, None if failures[-1] else times[tuple(config.values())])
    working = [time for (width, _, _), time in times.items() if width < 32]
    assert found.best[1] == min(working)
    # Once it has the best that works, only the failing region can hold a gain, and it looks there.
    assert np.mean(failures[:20]) < 0.6 * (1 - len(working) / len(times))


def test_it_backs_off_where_nearly_all_fast_designs_fail():
    kernel = kc.load_kernel("examples/fpga_matmul")
    table = kc.analyze(kernel, device="de5-net").query("feasible")
    names = list(kernel.parameters)
    is_small = table["resource.lut"] <= table["resource.lut"].quantile(0.15)
    times = table[is_small].set_index(names)["analytic_ms"].to_dict()
    found = kc.Search(kernel, device="de5-net")
    for _ in range(12):
        config = found.ask()
        found.tell(config, times.get(tuple(config.values())))
    assert found.best


def test_it_resumes_from_its_runs_file(stencil, times, tmp_path):
    first = kc.Search(stencil, device="t4")
    asked = first.ask(4)
    first.tell(asked, [None, *(times[tuple(config.values())] for config in asked[1:])])
    first.runs.to_csv(tmp_path / "runs.csv", index=False)
    resumed = kc.Search(stencil, device="t4", runs=kc.read_runs(tmp_path / "runs.csv"))
    assert resumed.best[0] == first.best[0]
    assert resumed.ask(3) == first.ask(3)


def test_runs_at_another_size_are_no_record_to_beat(stencil, times):
    found = kc.Search(stencil, device="t4")
    found.tell({"BLOCK_X": 32, "BLOCK_Y": 8, "ROWS": 1, "n": 256}, 0.01)
    config = found.ask()
    found.tell(config, times[tuple(config.values())])
    assert found.best[0] == config


def test_a_huge_space_is_searched_through_its_most_promising_part(stencil, monkeypatch):
    monkeypatch.setattr(search, "MAX_CANDIDATES", 20)
    asked = pd.DataFrame(kc.Search(stencil, device="t4").ask(100))
    assert 10 <= len(asked) <= 30
    assert len(asked.merge(kc.rank(stencil, device="t4", count=10))) == 10


def test_rank_in_pieces_equals_sorting_the_whole_space(stencil, monkeypatch):
    whole = kc.predict(stencil, device="t4").sort_values("time_ms", kind="stable").head(7)
    monkeypatch.setattr(ranking, "PIECE_ROWS", 40)
    pd.testing.assert_frame_equal(
        kc.rank(stencil, device="t4", count=7), whole.reset_index(drop=True)
    )


@pytest.mark.parametrize("start", [kc.Search, kc.rank])
def test_an_empty_space_is_refused_with_its_cause(write_kernel, start):
    source = "__global__ void k(float *a) { a[threadIdx.x] = 1; }"
    with pytest.raises(kc.KernelcastError, match="meets 'B < 0'"):
        start(
            write_kernel(source, block="B", parameters={"B": [32]}, restrictions=["B < 0"]),
            device="t4",
        )
    with pytest.raises(kc.KernelcastError, match=r"can run on t4.*2,048 threads"):
        start(write_kernel(source, block=2048), device="t4")
