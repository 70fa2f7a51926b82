"""What a plugin provides. Built-in architectures use exactly these hooks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import pluggy
from pydantic import BaseModel

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.kernel import Kernel

hookspec = pluggy.HookspecMarker("kernelcast")
hookimpl = pluggy.HookimplMarker("kernelcast")

# The columns that every extractor returns.
REQUIRED = ("analytic_ms", "bottleneck", "feasible", "reason", "assumptions")
FEATURE, RESOURCE = "feature.", "resource."
# What the user's own fit report says of a resource.
REPORT = "report."


class Device(Protocol):
    """A frozen pydantic model with at least these fields."""

    @property
    def name(self) -> str: ...

    @property
    def aliases(self) -> tuple[str, ...]: ...

    @property
    def family(self) -> str: ...

    def model_dump(self, *, mode: Any = ...) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Request:
    """Some configurations of one kernel on one device."""

    kernel: Kernel
    # A column for every parameter and argument, and any of `registers`, `spill_bytes`, `launch.*`
    # and `resource.*` that the user's table has.
    columns: Mapping[str, Array]
    rows: int
    device: Any
    # Call it with the number of rows just finished, to move the progress bar.
    advance: Callable[[int], object] = lambda rows: None


class FeatureExtractor(Protocol):
    """The analytic model of one family of devices."""

    # Saved models record both. Raise the version whenever a feature changes its meaning.
    name: str
    version: int
    # The `family` of the devices that it models, and their class.
    family: str
    device_type: type[BaseModel]

    def accepts(self, kernel: Kernel) -> bool:
        """Whether it models this kind of kernel."""

    def extract(self, request: Request) -> dict[str, Array]:
        """Columns with one value for each row.

        They are REQUIRED, `cycles.<component>`, the learner's inputs as `feature.<name>`, and any
        others for `analyze` to show. Features are finite and without units, such as shares and
        logarithms of ratios. A row's values must not depend on the other rows.
        """


@hookspec
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:  # type: ignore[empty-body]
    """Return the plugin's extractors."""


@hookspec
def kernelcast_devices() -> Iterable[Device]:  # type: ignore[empty-body]
    """Return the plugin's devices."""
