import pytest

import kernelcast as kc
from kernelcast import reports
from kernelcast.analysis import configurations
from kernelcast.datasets.simulator import simulate
from kernelcast.features.conformance import check_extractor
from kernelcast.features.registry import registry

SOURCE = """
__global__ void fill(float *a) { a[blockIdx.x * 256 + threadIdx.x] = 1; }
__global__ void gather(const float *a, float *b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  b[i] = a[i * 8];
}
"""
SECOND = {"name": "gather", "block": "BLOCK", "grid": 10_000}


@pytest.fixture
def job(write_kernel):
    parameters = {"BLOCK": [256, 0, 2048]}
    then = [SECOND | {"when": "BLOCK > 0"}]
    return write_kernel(
        SOURCE, name="fill", block=256, grid=50_000, parameters=parameters, then=then
    )


def test_launches_run_in_turn(job):
    both, first, second = (
        kc.analyze(one, device="t4")
        for one in (job, job.replace(then=()), job.replace(then=(), **SECOND))
    )
    for name in ("analytic_ms", "cycles.launch", "count.global_store_bytes"):
        assert both[name][:2].tolist() == pytest.approx(
            [first[name][0] + second[name][0], first[name][1]]
        )
    assert both["flag.uncoalesced"].tolist() == [True, False, False]
    assert "2,048 threads" in both["reason"][2]


def test_a_job_conforms_and_is_explained(job):
    device = registry().device("t4")
    check_extractor(registry().extractor(job, device), job, device)
    hot = reports.explain(job, configurations(job, {"BLOCK": 256}), device).explanation.hot_lines
    assert {one.line.number for one in hot} >= {2, 5}
    assert 0.9 < sum(one.share for one in hot) <= 1


def test_the_simulator_refuses_it_by_name(job):
    configs = configurations(job, None).frame({})
    with pytest.raises(kc.KernelcastError, match="simulator does not model then"):
        simulate(job, configs, registry().device("t4"))
