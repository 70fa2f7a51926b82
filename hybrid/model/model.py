"""A trained model, and prediction with or without one."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from kernelcast.analysis import (
    Configs,
    DeviceLike,
    check_kernel,
    configurations,
)
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.hooks import Device
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, fingerprint, setting_of
from kernelcast.learning.prior import Prior, pool_key
from kernelcast.learning.shipped import shipped_prior
from kernelcast.model.fit import Contents, Fit
from kernelcast.model.predictor import Predictor
from kernelcast.model.storage import save_model

if TYPE_CHECKING:
    import pandas as pd


class Model(Contents):
    """Predicts times with intervals. Get one from `train` or `load_model`."""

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
        save_model(self, path)

    def resolve(self, kernel: Kernel | None, device: DeviceLike | None) -> tuple[Kernel, Device]:
        """The kernel and the device to predict for."""
        kernel, device = kernel or self.kernel, device or self.device
        device = device or getattr(kernel, "part", None)
        if kernel is None or device is None:
            missing = "kernel" if kernel is None else "device"
            why = f"The model has no single {missing} of its own. " * bool(self.fits)
            hint = " `kernelcast devices` lists them." * (kernel is not None)
            raise KernelcastError(f"{why}Name the {missing}.{hint}")
        check_kernel(kernel)
        own = [fit.device for fit in self.fits if fit.device.name == device]
        return kernel, own[0] if own else registry().device(device)

    def predictor(self, kernel: Kernel, device: Device) -> Predictor:
        """What the model knows about this kernel on this device."""
        setting, extractor = setting_of(kernel, device), registry().extractor(kernel, device)
        same = [fit for fit in self.fits if _is_of(fit, kernel)]
        # Among fits of one source, that of this very spec comes first.
        for fit in sorted(same, key=lambda fit: fit.kernel.space != kernel.space):
            if fit.setting == setting:
                return Predictor(
                    kernel, device, extractor, setting, fit.prior, fit.corrections, runs=fit.configs
                )
        prior = shipped_prior(extractor) if self.uses_shipped_prior else Prior()
        key, experts = pool_key(setting, TIME), [fit.as_expert() for fit in same]
        # The model's own pool has seen a single run too, which must not count twice.
        has_pool = key in self.pools and all(expert.trees for expert in experts)
        if has_pool:
            prior = replace(
                prior, pools=prior.pools | {key: [*prior.pools.get(key, []), self.pools[key]]}
            )
        return Predictor(kernel, device, extractor, setting, prior.plus(experts), {}, has_pool)


def _is_of(fit: Fit, kernel: Kernel) -> bool:
    """Whether the kernel has the fit's code, and every name that the fit reads."""
    own, other = (set(k.space.names) - k.derived.keys() for k in (fit.kernel, kernel))
    return fit.kernel is kernel or (own <= other and fingerprint(fit.kernel) == fingerprint(kernel))


def predict(
    kernel: Kernel, configs: Configs = None, *, device: DeviceLike | None = None
) -> "pd.DataFrame":
    """Predict with the shipped model, which needs no measurements."""
    return Model().predict(configs, kernel=kernel, device=device)
