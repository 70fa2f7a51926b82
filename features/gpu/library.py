"""The plugins for operators of a vendor's library, which have no source to read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic import BaseModel

from kernelcast.analytic.arrays import Array, largest, reject, rows_where
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.library import attention, matmul
from kernelcast.analytic.gpu.library.tiles import ELEMENT_BYTES, Timing, peak_rate
from kernelcast.analytic.gpu.totals import names
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.recorded import COLD
from kernelcast.analytic.spec.library import OPERATORS
from kernelcast.analytic.tracing import np
from kernelcast.features.explanation import Advice, Explanation, Roofline
from kernelcast.features.gpu.settings import by_settings, joined
from kernelcast.features.hooks import (
    CERTAIN,
    DOUBTFUL,
    FEATURE,
    KIND,
    PEAK,
    VARIANT,
    FeatureExtractor,
    Request,
    hookimpl,
)
from kernelcast.features.single import from_tape

Call = matmul.Product | attention.Attention
# What to change, why, and how to say it.
Step = tuple[dict[str, object], str, str]

_LEAST_GAIN = 1.05


class LibraryExtractor(ABC):
    device_type: type[BaseModel] = GpuDevice
    operator: str

    def __init__(self, family: str) -> None:
        self.family = family
        self.name = f"library-{self.operator}-{family}"

    @abstractmethod
    def call(self, dtype: str, sizes: dict[str, Array], reason: Array) -> Call:
        """It adds the reasons why the operator refuses some rows."""

    @abstractmethod
    def timing(self, call: Call, device: GpuDevice) -> Timing: ...

    @abstractmethod
    def more(self, call: Call, timing: Timing, device: GpuDevice) -> dict[str, Array]:
        """Further columns and features."""

    @abstractmethod
    def steps(self, sizes: dict[str, float], table: dict[str, Array]) -> Iterator[Step]:
        """Changes to one call that may make it faster."""

    def accepts(self, kernel: Kernel) -> bool:
        return kernel.library == self.operator

    def extract(self, request: Request) -> dict[str, Array]:
        groups = by_settings(request, "dtype")
        return joined([(rows, from_tape(self._extract, part, self)) for rows, part in groups])

    def read(self, request: Request) -> tuple[Call, Array]:
        """The calls of a request with one type, and why some cannot run."""
        operator, columns, device = OPERATORS[self.operator], request.columns, request.device
        dtype = str(next(iter(columns["dtype"]), operator.dtype))
        reason, sizes = np.full(request.rows, "", dtype=object), {}
        if not peak_rate(device, dtype):
            reason[:], dtype = f"{device.name} has no tensor cores for {dtype}", "float32"
        for name in operator.sizes:
            size = columns[name]
            reject(reason, (size < 1) | (size % 1 != 0), f"{name} is not a positive whole number")
            sizes[name] = np.maximum(size, 1).astype(float)
        for name in operator.settings:
            reject(reason, columns[name] < 0, f"{name} is negative")
            sizes[name] = np.maximum(columns[name], 0).astype(float)
        cold = columns.get(COLD, np.full(request.rows, np.nan))
        sizes["is_cold"] = np.where(np.isnan(cold), request.kernel.cache == "cold", cold > 0)
        del sizes["overhead_us"]
        return self.call(dtype, sizes, reason), reason

    def _extract(self, request: Request) -> dict[str, Array]:
        request.advance(request.rows)
        (call, reason), device = self.read(request), request.device
        is_large = (call.bytes > (device.memory_gib or np.inf) * 2**30) & (reason == "")
        for row in rows_where(is_large):
            size = float(call.bytes[row]) / 2**30
            reason[row] = f"{size:,.1f} GiB of operands; {device.name} has {device.memory_gib:g}"
        overhead = np.maximum(request.columns["overhead_us"], 0) * device.clock_mhz
        timing = self.timing(call, device).plus(framework=overhead)
        tiling, per_ms = timing.tiling, device.clock_mhz * 1e3
        computing = call.multiply_adds / (peak_rate(device, call.dtype) * device.sm_count * per_ms)
        moving = np.maximum(call.bytes - device.l2_bytes - device.l3_bytes, 0)
        peak = np.maximum(computing, moving / device.dram_gb_per_s / 1e6)
        cycles = np.maximum(timing.cycles, peak * per_ms)
        useful = call.multiply_adds / (tiling.blocks * tiling.steps * tiling.multiply_adds)
        per_sm, is_plain = tiling.blocks / device.sm_count, call.dtype == "float32"
        features = {
            **{f"share_{name}": part / cycles for name, part in timing.components.items()},
            "peak_share": peak * per_ms / cycles,
            "log_cycles": np.log2(cycles / 1e4),
            "useful_work": useful,
            "busy_sms": per_sm / np.ceil(per_sm),
            "log_waves": np.log2(per_sm),
            "log_splits": np.log2(tiling.splits),
            "log_steps": np.log2(tiling.steps),
            "log_bytes_over_l2": np.log2(call.bytes / max(device.l2_bytes, 1024)),
        }
        return {
            "analytic_ms": cycles / per_ms,
            "bottleneck": largest(timing.components),
            "feasible": reason == "",
            "reason": reason,
            "assumptions": np.full(request.rows, "", dtype=object),
            DOUBTFUL: is_large,
            PEAK: peak,
            CERTAIN: peak,
            **{f"cycles.{name}": part for name, part in timing.components.items()},
            "flag.padding": useful < 0.75,
            "flag.small_grid": per_sm < 1,
            "flag.launch_bound": timing.components["launch"] + overhead > 0.3 * cycles,
            "count.fp32": call.multiply_adds * is_plain,
            "count.multiply_adds": call.multiply_adds,
            "count.dram_bytes": tiling.dram_bytes,
            "resource.operand_bytes": call.bytes,
            "resource.tile_m": tiling.tile_m,
            "resource.tile_n": tiling.tile_n,
            "resource.splits": tiling.splits,
            "resource.waves": per_sm / tiling.resident,
            "resource.tensor_peak_share": computing * per_ms / cycles * (not is_plain),
            **{FEATURE + name: values for name, values in features.items()},
            **self.more(call, timing, device),
        }

    def explain(self, request: Request) -> Explanation:
        request = by_settings(request)[0][1]
        table, device = self._extract(request), request.device
        if not table["feasible"][0]:
            return Explanation()
        call, time_ms, advice = self.read(request)[0], float(table["analytic_ms"][0]), []
        sizes = {name: column[0] for name, column in request.columns.items()}
        steps = [*self.steps(sizes, table), *_narrower(call.dtype)]
        steps.append(({"overhead_us": 0}, "The framework's call", "Replay it from a CUDA graph."))
        for changes, cause, remedy in steps:
            columns = {**request.columns, **{n: np.array([v]) for n, v in changes.items()}}
            other = self._extract(replace(request, columns=columns))
            gain = time_ms / float(other["analytic_ms"][0])
            if other["feasible"][0] and gain > _LEAST_GAIN:
                advice.append(Advice(cause, remedy, gain))
        work = float(call.multiply_adds[0])
        roofline = Roofline(
            peak_gflops=peak_rate(device, call.dtype) * device.sm_count * device.clock_mhz / 1e3,
            peak_gb_per_s=device.dram_gb_per_s,
            flops_per_byte=work / float(call.bytes[0]),
            gflops=work / time_ms / 1e6,
            kind="floating-point" if call.dtype == "float32" else "tensor-core",
        )
        return Explanation(advice=tuple(advice), roofline=roofline)


def _narrower(dtype: str) -> Iterator[Step]:
    wanted = {"float32": ("tfloat32", "float16"), "tfloat32": ("float16",), "float8": ()}
    for other in wanted.get(dtype, ("float8",)):
        yield {"dtype": other}, f"Operands of {dtype}", f"Use {other} if it is precise enough."


def _logarithms(**ratios: Array) -> dict[str, Array]:
    return {f"{FEATURE}log_{name}": np.log2(ratio) for name, ratio in ratios.items()}


def _variant(dtype: str, *bits: Array) -> Array:
    """A number for each combination. The two types of 16 bits run the same kernels."""
    first = list(ELEMENT_BYTES).index("bfloat16" if dtype == "float16" else dtype)
    return np.asarray(first + sum(8.0 * 2**place * bit for place, bit in enumerate(bits)))


class MatmulExtractor(LibraryExtractor):
    operator = "matmul"

    def call(self, dtype: str, sizes: dict[str, Array], reason: Array) -> Call:
        return matmul.Product(dtype, **sizes)

    def timing(self, call: Call, device: GpuDevice) -> Timing:
        assert isinstance(call, matmul.Product)
        return matmul.timing(call, device, matmul.FITTED[matmul.kind_of(call.dtype)])

    def more(self, call: Call, timing: Timing, device: GpuDevice) -> dict[str, Array]:
        assert isinstance(call, matmul.Product)
        tiling, (left, right, result) = timing.tiling, call.operand_bytes
        kind, l2 = list(matmul.FITTED).index(matmul.kind_of(call.dtype)), max(device.l2_bytes, 1024)
        note = "n or k is no multiple of 8; assumed a slower kernel, which no measurement backs"
        quantises = (call.quantise > 0) & (call.dtype == "float8")
        is_round = (
            (call.n % 16 == 0)
            & (call.k % 16 == 0)
            & ((call.m % 128 == 0) | (call.dtype != "float32"))
        )
        return {
            "assumptions": names(("", note), call.is_unaligned),
            "flag.unaligned": call.is_unaligned,
            FEATURE + KIND: np.where(call.is_unaligned, -1.0, kind),
            FEATURE + VARIANT: _variant(
                call.dtype, call.batch > 1, quantises, call.is_cold, is_round
            ),
            FEATURE + "batched": (call.batch > 1).astype(float),
            FEATURE + "issue_pressure": np.full(len(left), matmul.issue_pressure(device)),
            **_logarithms(
                rows=call.m,
                columns=call.n,
                depth=call.k,
                tiles=np.ceil(call.m / 128) * np.ceil(call.n / 128) / device.sm_count,
                tile_area=tiling.tile_m * tiling.tile_n,
                row_alignment=_alignment(call.m),
                column_alignment=_alignment(call.n),
                depth_alignment=np.minimum(_alignment(call.k), 8),
                a_over_l2=left / l2,
                b_over_l2=right / l2,
                c_over_l2=result / l2,
                rereads=1 + tiling.dram_bytes / call.bytes,
            ),
        }

    def steps(self, sizes: dict[str, float], table: dict[str, Array]) -> Iterator[Step]:
        if table["flag.unaligned"][0]:
            padded: dict[str, object] = {name: -(-int(sizes[name]) // 8) * 8 for name in "nk"}
            yield padded, "Unaligned rows", "Pad to n = {n} and k = {k}.".format(**padded)
        whole = int(sizes["m"] // table["resource.tile_m"][0] * table["resource.tile_m"][0])
        if sizes["m"] < whole * _LEAST_GAIN:
            yield {"m": whole}, "A few rows start new tiles", f"Keep m to {whole}."
        yield {"quantise": 0}, "Scaling to float8", "Have the kernel before it write float8."


def _alignment(sizes: Array) -> Array:
    """The largest power of two that divides each, up to the side of the largest tile."""
    rest = (sizes % 256).astype(np.int64) + 256
    return rest & -rest


class AttentionExtractor(LibraryExtractor):
    operator = "attention"

    def call(self, dtype: str, sizes: dict[str, Array], reason: Array) -> Call:
        reject(reason, sizes["heads"] % sizes["kv_heads"] != 0, "kv_heads does not divide heads")
        is_short = (sizes["key_length"] < sizes["query_length"]) & (sizes["causal"] > 0)
        reject(reason, is_short, "key_length is less than query_length under a causal mask")
        return attention.Attention(dtype, **sizes)

    def timing(self, call: Call, device: GpuDevice) -> Timing:
        assert isinstance(call, attention.Attention)
        return attention.timing(call, device, attention.FITTED)

    def more(self, call: Call, timing: Timing, device: GpuDevice) -> dict[str, Array]:
        assert isinstance(call, attention.Attention)
        is_prefill, sequences = call.query_length > 1, call.batch / device.sm_count
        bits = (
            *(is_prefill, call.query_length > attention.KEYS, call.is_cold),
            *(is_prefill & (call.causal == 0), is_prefill & (call.key_length > call.query_length)),
            *(call.reach < call.key_length, call.head_size < 128, call.head_size > 128),
        )
        return {
            FEATURE + KIND: is_prefill.astype(float),
            FEATURE + VARIANT: _variant(call.dtype, *bits),
            **_logarithms(
                queries=call.query_length,
                keys=call.reach,
                group=call.heads / call.kv_heads,
                head_size=call.head_size,
                sequences=sequences,
                heads=sequences * call.heads,
                kv_heads=sequences * call.kv_heads,
                tokens=sequences * call.query_length,
                group_alignment=call.heads
                / call.kv_heads
                / _alignment(call.heads // call.kv_heads),
            ),
        }

    def steps(self, sizes: dict[str, float], table: dict[str, Array]) -> Iterator[Step]:
        if sizes["kv_heads"] % 2 == 0:
            fewer = int(sizes["kv_heads"] // 2)
            yield {"kv_heads": fewer}, "Reading keys and values", f"Share {fewer} key heads."


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    kinds = (MatmulExtractor, AttentionExtractor)
    return [kind(family) for kind in kinds for family in ("nvidia", "amd", "terascale")]
