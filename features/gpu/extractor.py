"""The feature table that all GPU families share."""

from functools import partial

from pydantic import BaseModel

from kernelcast.analytic.arrays import Array, largest, quotient
from kernelcast.analytic.counting.launch import profile as count
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.analysis import Analysis, analyse
from kernelcast.analytic.gpu.limits import target_of
from kernelcast.analytic.gpu.peaks import peak_ms
from kernelcast.analytic.gpu.tensor import peak_cycles
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.profile import ARITHMETIC, SECTOR_BYTES, Profile
from kernelcast.analytic.tracing import np
from kernelcast.features.advice.gpu import explain_gpu
from kernelcast.features.explanation import Explanation
from kernelcast.features.gpu.job import explain_job, extract_job
from kernelcast.features.gpu.settings import by_settings, joined
from kernelcast.features.hooks import ASSUMED, CERTAIN, DOUBTFUL, FEATURE, GUESSED, PEAK, Request
from kernelcast.features.single import from_tape

_NOTES = {
    "trips": "trip count depends",
    "exits": "exit depends",
    "branches": "branch depends",
    "indices": "index into",
}


class GpuExtractor:
    """Counts the kernel and runs the main model. A family adds its own models in `more`."""

    name: str
    family: str
    device_type: type[BaseModel] = GpuDevice

    def accepts(self, kernel: Kernel) -> bool:
        return kernel.toolchain is None

    def profile(self, request: Request, *, by_line: bool = False) -> Profile:
        return count(
            request.kernel,
            request.columns,
            request.rows,
            target_of(request.device),
            by_line=by_line,
            advance=request.advance,
        )

    def more(self, analysis: Analysis) -> dict[str, Array]:
        """Further columns and features."""
        return {}

    def extract(self, request: Request) -> dict[str, Array]:
        groups, extract = by_settings(request), partial(from_tape, self._extract, extractor=self)
        return joined([(rows, extract_job(extract, part)) for rows, part in groups])

    def explain(self, request: Request) -> Explanation:
        return explain_job(self._explain, self._extract, by_settings(request)[0][1])

    def _explain(self, request: Request) -> Explanation:
        analysis = analyse(self.profile(request, by_line=True), request.device)
        return explain_gpu(analysis, request, self._extract)

    def _extract(self, request: Request) -> dict[str, Array]:
        analysis = analyse(self.profile(request), request.device)
        profile, resident, flow = analysis.profile, analysis.residency, analysis.traffic
        components = analysis.timing.components
        return {
            "analytic_ms": analysis.timing.cycles / request.device.clock_mhz / 1e3,
            "bottleneck": largest(components),
            "feasible": resident.reason == "",
            "reason": resident.reason,
            "assumptions": profile.assumptions,
            DOUBTFUL: resident.is_doubtful,
            PEAK: peak_ms(profile.counts, flow.dram_read + flow.dram_write, request.device),
            CERTAIN: peak_ms(profile.certain, flow.certain_dram, request.device),
            **{f"cycles.{name}": cycles for name, cycles in components.items()},
            **{f"flag.{name}": raised for name, raised in _flags(analysis).items()},
            **{f"count.{name}": amount for name, amount in profile.counts.items()},
            "count.l2_read_sectors": flow.l2_read,
            "count.l2_write_sectors": flow.l2_write,
            "count.dram_read_sectors": flow.dram_read,
            "count.dram_write_sectors": flow.dram_write,
            "resource.registers": resident.registers,
            "resource.spill_bytes": profile.spill_bytes,
            "resource.local_bytes": profile.local_bytes,
            "resource.shared_bytes": profile.shared_bytes,
            "resource.threads_per_block": profile.threads,
            "resource.blocks_per_sm": resident.occupancy.blocks,
            "resource.occupancy": resident.occupancy.fraction,
            "resource.occupancy_limiter": resident.occupancy.limiter,
            "resource.tensor_peak_share": peak_cycles(profile.counts, request.device)
            / request.device.sm_count
            / analysis.timing.cycles,
            "resource.stages": quotient(
                profile.counts["pipeline_rounds"], profile.counts["pipeline_exposures"]
            ),
            "resource.waves": analysis.timing.waves,
            **{FEATURE + name: values for name, values in _features(analysis).items()},
            **self.more(analysis),
        }


def _flags(analysis: Analysis) -> dict[str, Array]:
    """Known troubles, whether or not they decide the time."""
    profile, symptoms = analysis.profile, analysis.symptoms
    share = {
        name: cycles / analysis.timing.cycles for name, cycles in analysis.timing.components.items()
    }
    return {
        "uncoalesced": symptoms["sector_waste"] > 0.4,
        "bank_conflicts": symptoms["conflict_share"] > 0.2,
        "divergence": symptoms["idle_lanes"] > 0.25,
        "partial_warp": profile.threads % profile.warp_size != 0,
        "low_occupancy": analysis.residency.occupancy.fraction < 0.25,
        "local_memory": profile.local_bytes > 0,
        "small_grid": profile.blocks < analysis.device.sm_count,
        "atomics": share["atomics"] > 0.2,
        "imbalance": share["imbalance"] > 0.2,
        "tail": share["tail"] > 0.1,
        "launch_bound": share["launch"] > 0.3,
    }


def _features(analysis: Analysis) -> dict[str, Array]:
    profile, resident, flow = analysis.profile, analysis.residency, analysis.traffic
    counts, device, whole = profile.counts, analysis.device, analysis.timing.cycles
    warps = profile.blocks * profile.warps

    def per_request(prefix: str, unit: str) -> Array:
        return np.log2(
            np.maximum(quotient(counts[f"{prefix}_{unit}"], counts[f"{prefix}_requests"]), 1)
        )

    return {
        **{f"share_{name}": cycles / whole for name, cycles in analysis.timing.components.items()},
        **analysis.symptoms,
        **{f"flag_{name}": raised.astype(float) for name, raised in _flags(analysis).items()},
        **_guesses(analysis),
        "log_cycles": np.log2(whole / 1e4) / 4,
        "cold": profile.is_cold.astype(float),
        "log_stages": np.log2(quotient(counts["pipeline_rounds"], counts["pipeline_exposures"], 1)),
        "chain_share": quotient(counts["dependent_steps"], counts["instructions"]),
        "occupancy": resident.warps / device.max_warps_per_sm,
        "log_blocks_per_sm": np.log2(resident.blocks),
        "log_warps_per_block": np.log2(profile.warps),
        "uneven_warps": -resident.warps % device.schedulers / resident.warps,
        "log_waves": np.log2(analysis.timing.waves),
        "log_registers": np.log2(resident.registers),
        "log_held_loads": np.log2(32 + profile.held_loads),
        "log_local_bytes": np.log2(1 + profile.local_bytes),
        "shared_fill": resident.blocks * profile.shared_bytes / max(device.shared_bytes_per_sm, 1),
        "log_code_size": np.log2(1 + profile.code_size),
        "log_warp_instructions": np.log2(1 + counts["instructions"] / warps),
        "load_sectors": per_request("global_load", "sectors"),
        "load_lines": per_request("global_load", "lines"),
        "store_sectors": per_request("global_store", "sectors"),
        "store_lines": per_request("global_store", "lines"),
        "shared_wavefronts": per_request("shared_load", "wavefronts"),
        "loads_in_flight": np.log2(
            np.maximum(quotient(counts["global_load_requests"], counts["global_load_waits"]), 1)
        ),
        "shared_loads_per_flop": np.log2(
            1 / 64
            + quotient(
                counts["shared_load_requests"], counts["warp_fp32"] + counts["warp_fp64"] + 1
            )
        ),
        "branch_share": quotient(counts["branches"], counts["instructions"]),
        "read_only_share": quotient(counts["read_only_requests"], counts["global_load_requests"]),
        "l1_miss": quotient(flow.l2_read, flow.l1_read),
        "l2_miss": quotient(flow.dram_read, flow.l2_read),
        "log_block_footprint": np.log2(
            1 / 64
            + profile.read_window_sectors[:, 0]
            * SECTOR_BYTES
            * resident.blocks
            / max(device.l1_bytes, 1024)
        ),
    }


def _guesses(analysis: Analysis) -> dict[str, Array]:
    """How much of the work rests on what we had to assume."""
    profile, counts = analysis.profile, analysis.profile.counts
    found = {
        text: [text.count(words) for words in _NOTES.values()] for text in set(profile.assumptions)
    }
    numbers = np.array([found[text] for text in profile.assumptions]).reshape(-1, len(_NOTES))
    kinds = dict(zip(_NOTES, numbers.T, strict=True))
    work = np.sum([counts[name] for name in ARITHMETIC], axis=0)
    certain = np.sum([profile.certain[name] for name in ARITHMETIC], axis=0)
    sectors = profile.read_window_sectors[:, -1] + profile.write_window_sectors[:, -1]
    return {
        ASSUMED: np.array(["; assumed" in text for text in profile.assumptions], dtype=float)
        + (kinds["trips"] > 0),
        **{f"log_assumed_{name}": np.log2(1 + count) for name, count in kinds.items()},
        GUESSED: 1 - quotient(certain, work, 1),
        "guessed_data": 1 - np.minimum(quotient(profile.certain["sectors"], sectors, 1), 1),
    }
