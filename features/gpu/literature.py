"""The literature's GPU models as columns of `analyze` and as features."""

from dataclasses import fields
from typing import Any

from kernelcast.analytic.arrays import Array, quotient
from kernelcast.analytic.gpu.analysis import Analysis
from kernelcast.analytic.gpu.literature import hong_kim, jang, kothapalli, torres, zhang_owens
from kernelcast.analytic.tracing import np
from kernelcast.features.hooks import FEATURE


def nvidia_models(analysis: Analysis) -> dict[str, Array]:
    profile, device, resident = analysis.profile, analysis.device, analysis.residency
    stages = zhang_owens.predict(
        zhang_owens.inputs_of(profile, device, resident), zhang_owens.machine_of(device)
    )
    thread = kothapalli.predict(
        kothapalli.inputs_of(profile, device), kothapalli.machine_of(device)
    )
    warps = hong_kim.predict(hong_kim.inputs_of(profile, resident), hong_kim.machine_of(device))
    shape = torres.predict(torres.inputs_of(profile, device, resident), torres.machine_of(device))
    return {
        **_columns(
            "zhang_owens",
            stages,
            log_time=_log_over_main(stages.time_ms, analysis),
            log_instructions=_log_over_main(stages.instruction_ms, analysis),
            shared_share=quotient(stages.shared_ms, stages.time_ms),
        ),
        **_columns(
            "kothapalli",
            thread,
            log_time=_log_over_main(thread.time_ms, analysis),
            memory_share=quotient(
                thread.memory_cycles, thread.memory_cycles + thread.compute_cycles
            ),
        ),
        **_columns(
            "hong_kim",
            warps,
            log_time=_log_over_main(warps.time_ms, analysis),
            log_mwp_over_cwp=np.log2(warps.mwp / warps.cwp),
        ),
        **_columns("torres", shape, score=shape.score, log_camping=np.log2(shape.camping)),
    }


def terascale_models(analysis: Analysis) -> dict[str, Array]:
    work = jang.inputs_of(analysis.profile, analysis.residency, analysis.traffic)
    vliw = jang.predict(work, jang.machine_of(analysis.device))
    return _columns(
        "jang",
        vliw,
        log_time=_log_over_main(vliw.time_ms, analysis),
        packing=vliw.packing,
        fetch_share=quotient(vliw.fetch_ms, vliw.fetch_ms + vliw.alu_ms),
    )


def _columns(model: str, result: Any, **features: Array) -> dict[str, Array]:
    return {
        **{f"{model}.{field.name}": getattr(result, field.name) for field in fields(result)},
        **{f"{FEATURE}{model}_{name}": values for name, values in features.items()},
    }


def _log_over_main(time_ms: Array, analysis: Analysis) -> Array:
    """The papers leave the launch out. Adding it keeps the ratio tame for the shortest kernels."""
    cycles = time_ms * analysis.device.clock_mhz * 1e3 + analysis.timing.components["launch"]
    return np.asarray(np.log2(np.maximum(cycles, 1) / np.maximum(analysis.timing.cycles, 1)))
