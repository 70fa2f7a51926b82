"""A launch of one function, and a job of several that run in turn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.spec.values import Scalar, listed, plain


@dataclass(frozen=True)
class Launch:
    """Sizes are numbers or expressions. A shape has three, or none where it is unknown."""

    name: str | None
    block: list[Scalar]
    grid: list[Scalar]
    shared_bytes: Scalar
    # The configurations in which it happens.
    when: str

    @property
    def sizes(self) -> list[Scalar]:
        return [*self.block, *self.grid, self.shared_bytes]


Job: TypeAlias = tuple[Launch, ...]
_KEYS = {"name", "block", "grid", "shared_bytes", "when"}


def read_job(first: Mapping[str, Any], then: Iterable[Any], *, is_task: bool) -> Job:
    """With `is_task`, a launch without a shape is a single thread."""

    def shape(name: str, sizes: Any) -> list[Scalar]:
        given = [] if sizes is None else [plain(name, size) for size in listed(sizes)]
        if len(given) > 3:
            raise KernelcastError(f"{name} has {len(given)} sizes. It takes one to three.")
        return given + [1] * (3 - len(given)) if given or is_task else []

    for launch in then:
        if not (isinstance(launch, Mapping) and {"name"} <= launch.keys() <= _KEYS):
            raise KernelcastError(
                f"Cannot use {launch!r} in then. It takes a name, and optionally block, grid, "
                "shared_bytes and when."
            )
    return tuple(
        Launch(
            None if launch["name"] is None else str(launch["name"]),
            shape("block", launch.get("block")),
            shape("grid", launch.get("grid")),
            shape("shared_bytes", launch.get("shared_bytes") or 0)[0],
            str(launch.get("when", 1)),
        )
        for launch in (first, *then)
    )
