"""One kernel's runs on one device, as the learner sees them."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from kernelcast.analysis import Configurations, extract
from kernelcast.analytic.arrays import Array
from kernelcast.analytic.frontends import used_source
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.hooks import (
    CERTAIN,
    FEATURE,
    FIT,
    PEAK,
    RESOURCE,
    Device,
    FeatureExtractor,
)
from kernelcast.features.registry import registry
from kernelcast.learning.inputs import CYCLES, PARAMETER, WORKLOAD, Table, named, rows_of

TIME = "time_ms"
_LEARNT_FROM = (
    "analytic_ms",
    "cycles",
    FEATURE,
    "feasible",
    "reason",
    "assumptions",
    RESOURCE,
    PARAMETER,
    WORKLOAD,
    FIT,
    PEAK,
    CERTAIN,
)
_RATES = ("sm_count", "clock_mhz", "dram_gb_per_s", "tensor_fma_per_clock")
_fingerprints: WeakKeyDictionary[Kernel, str] = WeakKeyDictionary()


def fingerprint(kernel: Kernel) -> str:
    """The same for kernels with the same code, whatever their comments, host code and sizes."""
    if kernel not in _fingerprints:
        cut = kernel  # cut until nothing changes, so that a saved model's copy gives the same
        while (rest := used_source(cut)) != cut.bundle:
            cut = cut.replace(source=rest)
        code = "".join(file.text for file in rest.files)
        # Of the names, only a template's arguments say more than the code that is left.
        names = [re.sub(r"^[^<]*", "", launch.name or "") for launch in kernel.job]
        text = re.sub(r"#\s*(include|error).*|\s", "", code)
        text += repr((names, kernel.library, kernel.profile))
        _fingerprints[kernel] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return _fingerprints[kernel]


@dataclass(frozen=True)
class Setting:
    """Where a kernel runs."""

    device: str
    architecture: str
    extractor: str
    toolchain: str
    # The logarithms of the device's rates, as far as it has them.
    rates: Sequence[float] = field(default=(), compare=False)

    def distance(self, other: "Setting") -> float:
        """How far the two devices' rates lie apart, in e-folds."""
        return sum(abs(a - b) for a, b in zip(self.rates, other.rates, strict=False))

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
    rates = [math.log(getattr(device, name, 0) or 1) for name in _RATES]
    return Setting(device.name, architecture, extractor, kernel.toolchain or "", rates)


def table_of(
    kernel: Kernel,
    configs: Configurations,
    device: Device,
    extractor: FeatureExtractor | None = None,
) -> dict[str, Array]:
    """The extractor's columns, and the configuration."""
    fixed = {name: np.full(configs.rows, value) for name, value in kernel.defines.items()}
    own = {name: configs.columns[name] for name in (*kernel.parameters, *kernel.args)}
    given = fixed | configs.columns
    sizes = [given[name] for name in (*kernel.defines, *kernel.args, "clock_mhz") if name in given]
    workload = np.full(configs.rows, given.get("cache", kernel.cache) == "cold", dtype=float)
    workload = workload + sum(
        np.where(np.isnan(s), 0, np.arcsinh(s)) for s in sizes if s.dtype.kind in "iuf"
    )
    return extract(kernel, configs, device, extractor) | {
        WORKLOAD: workload,
        **{PARAMETER + name: column for name, column in (fixed | own).items()},
    }


def learnable_table(kernel: Kernel, configs: Configurations, device: Device) -> dict[str, Array]:
    """The columns of `table_of` that the learner reads."""
    table = table_of(kernel, configs, device)
    return {name: column for name, column in table.items() if name.startswith(_LEARNT_FROM)}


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
    fingerprint: str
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


def joined_table(cases: Sequence[Case]) -> Table:
    """The features and components of all their runs."""
    names = named(cases[0].table, FEATURE) + named(cases[0].table, CYCLES)
    return {name: np.concatenate([case.table[name] for case in cases]) for name in names}
