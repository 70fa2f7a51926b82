"""A trained model, and prediction with or without one."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelcast.analysis import (
    Configs,
    Configurations,
    DeviceLike,
    check_kernel,
    configurations,
)
from kernelcast.analytic.arrays import Array, row_count
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.space import random_rows
from kernelcast.features.hooks import Device
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, Setting, setting_of, table_of
from kernelcast.learning.correction import Correction
from kernelcast.learning.estimate import estimate
from kernelcast.learning.inputs import rows_of
from kernelcast.learning.prior import Expert, Prior, pool_key
from kernelcast.learning.shipped import shipped_prior
from kernelcast.predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd

_DISTILLED_ROWS = 1500


@dataclass
class Fit:
    """What was learnt from one kernel's runs on one device."""

    kernel: Kernel
    device: Device
    # The runs that it was trained on: configurations and measurements.
    runs: dict[str, Array]
    # By target. They read the hints of `prior`.
    corrections: dict[str, Correction]
    prior: Prior
    # The same knowledge in the form that other devices can use. Made when first needed.
    expert: Expert | None = None

    @property
    def setting(self) -> Setting:
        return setting_of(self.kernel, self.device)

    def as_expert(self) -> Expert:
        from kernelcast.learning.pooling import fit_expert

        if self.expert is None:
            rng, count = np.random.default_rng(0), len(self.runs[TIME])
            own = {name: self.runs[name] for name in (*self.kernel.parameters, *self.kernel.args)}
            columns = rows_of(own, rng.permutation(count)[:20_000])
            if count < _DISTILLED_ROWS:  # the rest of the space, at the sizes that were run
                more = rows_of(own, rng.integers(count, size=_DISTILLED_ROWS))
                more |= random_rows(self.kernel, _DISTILLED_ROWS, rng)
                columns = {name: np.concatenate([columns[name], more[name]]) for name in own}
            configs = Configurations(columns, row_count(columns), ())
            table = table_of(self.kernel, configs, self.device)
            table = rows_of(table, table["feasible"])
            residual = estimate(table, self.setting, self.prior, self.corrections[TIME])[0]
            self.expert = fit_expert(self.setting, TIME, table, residual)
        return self.expert


@dataclass
class Model:
    """Predicts times with intervals. Get one from `train` or `load_model`."""

    fits: list[Fit] = field(default_factory=list)
    # For kernels and devices without a fit.
    prior: Prior = field(default_factory=Prior)
    uses_shipped_prior: bool = True
    # What `predict` takes when it is given none.
    kernel: Kernel | None = None
    device: Device | None = None
    # How many runs were used, and how many were left out for each reason.
    summary: dict[str, Any] = field(default_factory=dict)

    def predict(
        self,
        configs: Configs = None,
        *,
        kernel: Kernel | None = None,
        device: DeviceLike | None = None,
    ) -> "pd.DataFrame":
        """Times with 90% intervals. `attrs["source"]` says what they rest on."""
        kernel, target = self.resolve(kernel, device)
        table = configurations(kernel, configs)
        columns, source = self.predictor(kernel, target)(table)
        frame = table.frame(columns)
        frame.attrs["source"] = source
        return frame

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a folder. An earlier model there is replaced in one step."""
        from kernelcast.storage import save_model

        save_model(self, path)

    def resolve(self, kernel: Kernel | None, device: DeviceLike | None) -> tuple[Kernel, Device]:
        """The kernel and the device to predict for."""
        kernel, device = kernel or self.kernel, device or self.device
        if kernel is None or device is None:
            missing = "kernel" if kernel is None else "device"
            raise KernelcastError(
                f"The model has no single {missing} of its own. Name the {missing}."
            )
        check_kernel(kernel)
        own = [fit.device for fit in self.fits if fit.device.name == device]
        return kernel, own[0] if own else registry().device(device)

    def predictor(self, kernel: Kernel, device: Device) -> Predictor:
        """What the model knows about this kernel on this device."""
        setting = setting_of(kernel, device)
        job = (kernel, device, registry().extractor(kernel, device), setting)
        same = [
            fit
            for fit in self.fits
            if fit.setting.fingerprint == setting.fingerprint
            and set(fit.kernel.names) - fit.kernel.derived.keys()
            <= set(kernel.names) - kernel.derived.keys()
        ]
        for fit in same:
            if fit.setting == setting:
                return Predictor(*job, fit.prior, fit.corrections, has_own_pool=False)
        shipped = shipped_prior([setting]) if self.uses_shipped_prior else Prior()
        prior = Prior(
            shipped.pools | self.prior.pools,
            [*shipped.experts, *(fit.as_expert() for fit in same)],
            shipped.calibrations | self.prior.calibrations,
        )
        return Predictor(*job, prior, {}, pool_key(setting, TIME) in self.prior.pools)


def predict(kernel: Kernel, configs: Configs = None, *, device: DeviceLike) -> "pd.DataFrame":
    """Predict with the shipped model, which needs no measurements."""
    return Model().predict(configs, kernel=kernel, device=device)
