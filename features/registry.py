"""Loads the plugins, and finds the device and the extractor for a job."""

import os
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

import pluggy

from kernelcast.analytic.devices import find_device
from kernelcast.analytic.devices.files import architecture_defaults
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.features import hooks
from kernelcast.features.hooks import Device, FeatureExtractor

# Later plugins are asked first, so `library` and `triton` must come after the GPU plugins.
BUILT_IN = dict.fromkeys(("nvidia", "amd", "terascale", "library", "triton"), "gpu")
BUILT_IN |= dict.fromkeys(("intel", "hls"), "fpga")


class Registry:
    """The plugins that loaded, what they provide, and why the others did not."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("kernelcast")
        self.manager.add_hookspecs(hooks)
        self.extractors: dict[str, list[FeatureExtractor]] = {}
        self.devices: dict[str, list[Device]] = {}
        self.broken: dict[str, str] = {}
        self._by_name: dict[object, Device] = {}

    def register(self, name: str, plugin: object) -> None:
        """Add a module or an object with hooks. A broken one is named and skipped."""
        self.load(name, lambda: plugin)

    def load(self, name: str, loader: Callable[[], object]) -> None:
        try:
            plugin = loader()
            self.manager.register(plugin, name)
            extractors = self._call("kernelcast_feature_extractors", plugin)
            devices = self._call("kernelcast_devices", plugin)
            _require(extractors, "name", "family", "device_type", "accepts", "extract")
            _require(devices, "name", "aliases", "family", "model_dump")
        except (Exception, SystemExit) as error:  # anything can be wrong in other people's code
            self.broken[name] = f"{type(error).__name__}: {error}"
            warnings.warn(f"Skipped the plugin {name!r}: {self.broken[name]}", stacklevel=2)
        else:
            self.extractors[name], self.devices[name] = extractors, devices
            self._by_name = {device.name: device for device in reversed(self.all_devices())}

    def _call(self, hook: str, plugin: object) -> list[Any]:
        others = self.manager.get_plugins() - {plugin}
        return [item for items in self.manager.subset_hook_caller(hook, others)() for item in items]

    def all_devices(self) -> list[Device]:
        return [device for devices in self.devices.values() for device in devices]

    def all_extractors(self) -> list[FeatureExtractor]:
        """The latest first, so that an outside plugin can replace a built-in model."""
        return [one for extractors in reversed(self.extractors.values()) for one in extractors]

    def device(self, wanted: "str | os.PathLike[str] | Device") -> Device:
        """The device with this name or alias, or in this file."""
        if isinstance(wanted, str | os.PathLike):
            return self._by_name.get(wanted) or find_device(wanted, self.all_devices())
        if not hasattr(wanted, "family"):
            raise KernelcastError(f"The device must be a name or a path, not {wanted!r}.")
        return wanted

    def extractor(self, kernel: Kernel, device: Device) -> FeatureExtractor:
        for extractor in self.all_extractors():
            if extractor.family == device.family and extractor.accepts(kernel):
                return extractor
        what = f"the toolchain {kernel.toolchain}" if kernel.toolchain else "no toolchain"
        raise KernelcastError(
            f"No plugin models {kernel.label}, which has {what}, on {device.name} "
            f"({device.family}). FPGAs need a toolchain of their vendor, and GPUs take none."
        )

    def restore(self, extractor_name: str, stored: Mapping[str, Any]) -> Device:
        """The device of a saved model. Fields that it lacks come from the device of that name, or
        else from its architecture.
        """
        extractor = next((one for one in self.all_extractors() if one.name == extractor_name), None)
        if extractor is None:
            raise KernelcastError(
                f"it needs the feature extractor {extractor_name!r}, which is not installed"
            )
        fields = architecture_defaults(stored.get("architecture"))
        for known in (one.model_dump() for one in self.all_devices() if one.name == stored["name"]):
            fields = known if known.get("architecture") == stored.get("architecture") else fields
        kind = extractor.device_type
        fields = {
            key: value for key, value in {**fields, **stored}.items() if key in kind.model_fields
        }
        restored: Any = kind.model_validate(fields)
        return self.device(restored)


def is_built_in(extractor: FeatureExtractor) -> bool:
    return type(extractor).__module__.startswith("kernelcast.")


def _require(items: list[Any], *attributes: str) -> None:
    for item in items:
        for attribute in attributes:
            getattr(item, attribute)


@cache
def registry() -> Registry:
    """The built-in plugins and the installed ones."""
    found = Registry()
    for name, folder in BUILT_IN.items():
        found.register(name, import_module(f"kernelcast.features.{folder}.{name}"))
    for entry in entry_points(group="kernelcast"):
        found.load(entry.name, entry.load)
    return found
