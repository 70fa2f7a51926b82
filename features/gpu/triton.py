"""The plugin for Triton kernels. They share the GPU model, and have priors of their own.

Public times exist only for matrix products on NVIDIA's GPUs. Other Triton kernels are of a kind
that has no pool. They get no correction, and the wide interval of an uncalibrated model.
"""

from collections.abc import Iterable
from dataclasses import replace

from kernelcast.analytic.arrays import Array, quotient
from kernelcast.analytic.gpu.analysis import Analysis
from kernelcast.analytic.gpu.tensor import multiply_adds
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.profile import SECTOR_BYTES
from kernelcast.analytic.spec.python.files import only_multiplies
from kernelcast.analytic.spec.source import TRITON
from kernelcast.analytic.tracing import np
from kernelcast.features.advice.triton import from_other_values, reworded
from kernelcast.features.explanation import Explanation
from kernelcast.features.gpu.extractor import GpuExtractor
from kernelcast.features.hooks import FEATURE, KIND, VARIANT, FeatureExtractor, Request, hookimpl

# These differ between authors of the same product, and the public times are all of one author's.
_OF_THE_SPELLING = (
    *("share_issue", "share_int", "share_sfu"),
    *("chain_share", "branch_share", "log_code_size"),
)


class TritonExtractor(GpuExtractor):
    def __init__(self, family: str) -> None:
        self.name, self.family = f"triton-{family}", family

    def accepts(self, kernel: Kernel) -> bool:
        return kernel.language == TRITON

    def _extract(self, request: Request) -> dict[str, Array]:
        table, kernel = super()._extract(request), request.kernel
        is_product = only_multiplies(kernel.bundle, kernel.name)
        if is_product:
            table |= {FEATURE + name: np.zeros(request.rows) for name in _OF_THE_SPELLING}
        return table | {FEATURE + KIND: np.full(request.rows, 0.0 if is_product else -1.0)}

    def _explain(self, request: Request) -> Explanation:
        found = super()._explain(request)
        advice = (*reworded(found.advice), *from_other_values(self._extract, request))
        return replace(found, advice=advice)

    def more(self, analysis: Analysis) -> dict[str, Array]:
        profile, counts = analysis.profile, analysis.profile.counts
        products, rounds = multiply_adds(counts), counts["pipeline_rounds"]
        fetched = counts["pipeline_sectors"] * SECTOR_BYTES
        ratios = {
            "rounds": rounds / (profile.blocks * profile.warps),
            "round_bytes": quotient(fetched, rounds),
            "products_per_byte": quotient(products + counts["fp32"], fetched),
            "sums_per_warp": quotient(counts["global_store_bytes"], profile.blocks * profile.warps),
        }
        shares = {
            "copied_share": quotient(counts["async_copies"], counts["global_load_requests"] + 1),
            "lone_warp_share": quotient(counts["matrix_by_warps"], products),
        }
        found = {f"log_{name}": np.log2(1 + ratio) for name, ratio in ratios.items()} | shares
        # The unit that multiplies, and whether descriptors fetch for it.
        units = [counts[f"matrix_{name}"] for name in ("float16", "bfloat16", "tfloat32")]
        unit = np.select([units[0] + units[1] > 0, units[2] > 0, products == 0], [0.0, 1.0, 2.0], 3)
        found[VARIANT] = unit + 4 * (counts["bulk_rows"] > 0)
        return {FEATURE + name: values for name, values in found.items()}


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    return [TritonExtractor("nvidia"), TritonExtractor("amd")]
