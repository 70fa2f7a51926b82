import os
from pathlib import Path

import pandas as pd
import pytest

import kernelcast as kc
from kernelcast import analysis
from kernelcast.parallel import parallel_map
from kernelcast.tuning import ranking

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


def test_a_cluster_ranks_as_this_machine_does(stencil, scheduler, monkeypatch):
    monkeypatch.setattr(ranking, "PIECE_ROWS", 30)
    pd.testing.assert_frame_equal(
        kc.rank(stencil, device="t4", scheduler=scheduler), kc.rank(stencil, device="t4")
    )


def test_a_large_table_in_pieces_keeps_its_rows_in_order(monkeypatch):
    kernel = kc.load_kernel("examples/reduction")
    whole = kc.analyze(kernel, device="t4")
    monkeypatch.setattr(analysis, "_ROWS_PER_REQUEST", 30)
    pd.testing.assert_frame_equal(kc.analyze(kernel, device="t4"), whole)


def test_a_lost_worker_changes_no_result(scheduler, tmp_path):
    marker = str(tmp_path / "died")

    def square(number):
        if number == 3 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return number**2

    assert parallel_map(square, range(8), "", scheduler) == [n**2 for n in range(8)]
    assert Path(marker).exists()


def test_reused_workers_follow_the_settings_in_the_environment(monkeypatch):
    def read():
        return set(parallel_map(os.getenv, ["KERNELCAST_NO_CACHE"] * 4, "Reading"))

    monkeypatch.delenv("KERNELCAST_NO_CACHE", raising=False)
    assert read() == {None}
    monkeypatch.setenv("KERNELCAST_NO_CACHE", "1")
    assert read() == {"1"}
    monkeypatch.delenv("KERNELCAST_NO_CACHE")
    assert read() == {None}
