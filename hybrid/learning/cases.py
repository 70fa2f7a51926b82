"""One kernel's runs on one device, as the learner sees them."""

import hashlib
import re
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from kernelcast.analysis import Configurations, extract
from kernelcast.analytic.arrays import Array
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.source.bundle import without_comments
from kernelcast.features.hooks import Device, FeatureExtractor
from kernelcast.features.registry import registry
from kernelcast.learning.inputs import PARAMETER, rows_of

TIME = "time_ms"
_HOST = re.compile(r"<<<|\b(main|cuda[A-Z]\w+|hip[A-Z]\w+)\s*\(")
_fingerprints: WeakKeyDictionary[Kernel, str] = WeakKeyDictionary()


def _without_host_code(text: str) -> str:
    """Drop main, and the functions that launch kernels or call the runtime."""
    kept, depth, start = [], 0, 0
    for brace in re.finditer(r"[{}]|;|^\s*#.*", text, re.MULTILINE):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth <= 0:
            piece, start, depth = text[start : brace.end()], brace.end(), 0
            is_host = (
                brace[0] == "}"
                and _HOST.search(piece)
                and not re.search("__(global|device)__", piece)
            )
            kept += [] if is_host else [piece]
    return "".join(kept) + text[start:]


def fingerprint(kernel: Kernel) -> str:
    """The same for kernels with the same code, whatever their comments, host code and sizes."""
    if kernel not in _fingerprints:
        texts = [
            re.sub(r"#\s*include.*|\s", "", _without_host_code(without_comments(f.text)))
            for f in kernel.bundle.files
        ]
        # The name only matters where it picks one kernel of several.
        is_alone = len(re.findall("__global__|__kernel", "".join(texts))) == 1
        name = "" if is_alone and "<" not in str(kernel.name) else str(kernel.name)
        text = "\n".join([kernel.library or name, *texts, *map(str, kernel.profile.items())])
        _fingerprints[kernel] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return _fingerprints[kernel]


@dataclass(frozen=True)
class Setting:
    """Which code runs where."""

    fingerprint: str
    device: str
    architecture: str
    extractor: str
    toolchain: str

    def relation(self, other: "Setting") -> str:
        """How close another setting of the same kernel is."""
        if self.extractor != other.extractor:
            return "other"
        if self.toolchain != other.toolchain or self.architecture != other.architecture:
            return "family"
        return "device" if self.device == other.device else "architecture"


def setting_of(kernel: Kernel, device: Device) -> Setting:
    architecture = str(getattr(device, "architecture", device.name))
    extractor = registry().extractor(kernel, device).name
    return Setting(
        fingerprint(kernel), device.name, architecture, extractor, kernel.toolchain or ""
    )


def table_of(
    kernel: Kernel,
    configs: Configurations,
    device: Device,
    extractor: FeatureExtractor | None = None,
) -> dict[str, Array]:
    """The extractor's columns, and the configuration."""
    fixed = {name: np.full(configs.rows, value) for name, value in kernel.defines.items()}
    own = {name: configs.columns[name] for name in (*kernel.parameters, *kernel.args)}
    return extract(kernel, configs, device, extractor) | {
        PARAMETER + k: v for k, v in (fixed | own).items()
    }


def analytic(table: dict[str, Array], target: str) -> Array:
    """The analytic estimate of a target, on the scale that `scaled` puts measurements on."""
    return table["analytic_ms"] if target == TIME else scaled(table[target], target)


def scaled(values: Array, target: str) -> Array:
    """A design may use none of a resource, so resources count from one."""
    return values if target == TIME else values + 1.0


@dataclass(frozen=True)
class Case:
    """Runs that succeeded and that the analytic model accepts."""

    name: str
    # Cases of one family are variants of one kernel.
    family: str
    setting: Setting
    table: dict[str, Array]
    # The time, and any resources. NaN where a run lacks one.
    measured: dict[str, Array]

    def __len__(self) -> int:
        return len(self.measured[TIME])

    def take(self, rows: Array | slice) -> "Case":
        return replace(self, table=rows_of(self.table, rows), measured=rows_of(self.measured, rows))

    def residual(self, target: str = TIME) -> Array:
        ratio: Array = np.log(scaled(self.measured[target], target) / analytic(self.table, target))
        return ratio

    def with_target(self, target: str) -> "Case":
        return self.take(np.isfinite(self.residual(target)))

    def sample(self, count: int) -> "Case":
        return self.take(np.random.default_rng(0).permutation(len(self))[:count])
