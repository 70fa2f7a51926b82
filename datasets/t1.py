"""Reads a T1 file, the JSON description of a tuning problem that Kernel Tuner and KTT share."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.alias_generators import to_pascal

from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.analytic.frontends import frontend_of
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.expressions import names_in
from kernelcast.analytic.spec.options import read_options
from kernelcast.analytic.spec.values import Scalar, Size
from kernelcast.datasets.tuner_calls import (
    BLOCK_NAMES,
    divided_grid,
    tuner_macros,
    with_arguments,
)
from kernelcast.datasets.value_lists import evaluate_list

_AXES = "XYZ"


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, str_strip_whitespace=True)


class _Parameter(_Part):
    name: str
    values: str | list[Scalar]


class _Condition(_Part):
    expression: str


class _Space(_Part):
    tuning_parameters: list[_Parameter]
    conditions: list[_Condition] = []


class _Shape(_Part):
    x: Size
    y: Size = 1
    z: Size = 1


class _Argument(_Part):
    name: str = ""
    type: str = "custom"
    memory_type: str
    size: Size | None = None
    type_size: int | None = None
    fill_value: int | float | None = None

    @field_validator("memory_type")
    @classmethod
    def _known(cls, memory_type: str) -> str:
        if memory_type.lower() not in ("scalar", "vector", "local", "symbol"):
            raise ValueError("it must be Scalar, Vector, Local or Symbol")
        return memory_type.lower()

    def local_bytes(self) -> str:
        match = re.fullmatch(r"u?int(8|16|32|64)|(half|float|double|bool)(\d*)", self.type)
        if self.size is None or not (match or self.type_size):
            raise KernelcastError(f"the local argument {self.name!r} needs a Size and a TypeSize.")
        each = self.type_size
        if match and not each:
            lane = {"bool": 1, "half": 2, "float": 4, "double": 8}.get(match[2])
            each = lane * int(match[3] or 1) if lane else int(match[1]) // 8
        return f"({self.size}) * {each}"


class _Specification(_Part):
    language: str
    kernel_name: str
    kernel_file: str
    local_size: _Shape
    global_size: _Shape | None = None
    global_size_type: str | None = None
    problem_size: Size | list[Size] = Field(default=[])
    grid_div_x: list[Size] = []
    grid_div_y: list[Size] = []
    grid_div_z: list[Size] = []
    shared_memory: Size | None = 0
    compiler_options: list[str] = []
    arguments: list[_Argument] = []

    @property
    def problem(self) -> list[Size]:
        return self.problem_size if isinstance(self.problem_size, list) else [self.problem_size]

    @property
    def divisors(self) -> list[list[Size]]:
        return [self.grid_div_x, self.grid_div_y, self.grid_div_z]

    @property
    def is_divided(self) -> bool:
        """Kernel Tuner launches by the divisors alone, so a GlobalSize beside them goes stale."""
        return bool(self.problem) and (any(self.divisors) or self.global_size is None)


class _File(_Part):
    configuration_space: _Space
    kernel_specification: _Specification


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except KernelcastError as error:
        raise KernelcastError(f"{place}: {error}") from None


def read_t1(text: str, folder: Path) -> Kernel:
    """The kernel that a T1 file in `folder` describes. Errors name the place, not the file."""
    try:
        file = _File.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        keys = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in first["loc"])
        # The other parts of a location name the types of a union.
        place = "".join(key for key in keys if not key[1].islower()).lstrip(".")
        raise KernelcastError(f"{place or 'not a T1 file'}: {first['msg']}.") from None
    space, spec = file.configuration_space, file.kernel_specification

    parameters = _parameters(space)
    options = read_options(spec.compiler_options)
    defines = {name: value for name, value in options.defines.items() if name not in parameters}
    known = {*parameters, *defines}
    block, grid = _launch(spec, known)
    if spec.is_divided:
        sizes = dict(zip(BLOCK_NAMES, block, strict=True))
        macros = tuner_macros(BLOCK_NAMES, known)
        defines |= {name: sizes.get(name, value) for name, value in macros.items()}
    with _at("KernelSpecification.Arguments"):
        local = [one.local_bytes() for one in spec.arguments if one.memory_type == "local"]
    shared = " + ".join([str(spec.shared_memory or 0), *local])
    source = _source(spec.kernel_file, folder)
    kernel = Kernel(
        source,
        spec.kernel_name,
        block,
        grid,
        parameters,
        [
            str(_checked(one.expression, f"ConfigurationSpace.Conditions[{i}]", known, spec))
            for i, one in enumerate(space.conditions)
        ],
        defines=defines,
        shared_bytes=_checked(shared, "KernelSpecification.SharedMemory", known, spec),
        include_dirs=[folder / one for one in options.include_dirs],
        compiler_options=options.words,
        # The format has no word for HIP.
        language="hip" if source.suffix == ".hip" else spec.language,
    )
    return _with_scalars(kernel, [one for one in spec.arguments if one.memory_type != "symbol"])


def _parameters(space: _Space) -> dict[str, list[Scalar]]:
    parameters: dict[str, list[Scalar]] = {}
    for parameter in space.tuning_parameters:
        with _at(f"ConfigurationSpace.TuningParameters, {parameter.name}"):
            if parameter.name in parameters:
                raise KernelcastError("it is listed twice.")
            values = parameter.values
            parameters[parameter.name] = (
                evaluate_list(values) if isinstance(values, str) else values
            )
    return parameters


def _checked(size: Size, place: str, known: Collection[str], spec: _Specification) -> Size:
    """A size or a condition over known names, with ProblemSize[i] written out."""
    text = str(size)
    for axis, extent in enumerate(spec.problem):
        text = re.sub(rf"\bProblemSize\s*\[\s*{axis}\s*\]", f"({extent})".replace("\\", ""), text)
    with _at(place):
        for name in sorted(names_in(text).difference(known)):
            raise KernelcastError(f"{name!r} is not a tuning parameter.{suggest(name, known)}")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else text


def _launch(spec: _Specification, known: Collection[str]) -> tuple[list[Size], list[Size]]:
    def checked(size: Size, key: str) -> Size:
        return _checked(size, f"KernelSpecification.{key}", known, spec)

    def shape(sizes: _Shape, key: str) -> list[Size]:
        return [checked(getattr(sizes, axis.lower()), f"{key}.{axis}") for axis in _AXES]

    block = shape(spec.local_size, "LocalSize")
    if spec.is_divided:
        problem = [checked(size, "ProblemSize") for size in spec.problem]
        if len(problem) > len(_AXES):
            raise KernelcastError("KernelSpecification.ProblemSize: it takes one to three sizes.")
        return block, [
            divided_grid(size, [checked(one, f"GridDiv{axis}") for one in divisors] or [threads])
            for size, divisors, threads, axis in zip(
                problem, spec.divisors, block, _AXES, strict=False
            )
        ]
    if spec.global_size is None:
        raise KernelcastError("KernelSpecification: there is no GlobalSize or ProblemSize.")
    sizes = shape(spec.global_size, "GlobalSize")
    match (spec.global_size_type or spec.language).lower():
        case "cuda" | "hip" | "vulkan":
            return block, sizes
        case "opencl":
            return block, [divided_grid(size, [n]) for size, n in zip(sizes, block, strict=True)]
    raise KernelcastError(
        f"KernelSpecification.GlobalSizeType: {spec.global_size_type or spec.language!r} is "
        "neither CUDA (blocks) nor OpenCL (threads)."
    )


def _source(name: str, folder: Path) -> Path:
    """Kernel Tuner also looks one folder up."""
    for path in (folder / name, folder / ".." / name):
        if path.is_file():
            return path
    raise KernelcastError(f"KernelSpecification.KernelFile: there is no file {folder / name}.")


def _with_scalars(kernel: Kernel, arguments: list[_Argument]) -> Kernel:
    """Tuners pass arguments by position, so a file's names need not be those in the source."""
    values = [one.fill_value if one.memory_type == "scalar" else None for one in arguments]
    if all(value is None for value in values):
        return kernel
    names = frontend_of(kernel).argument_names()
    if len(names) != len(arguments):
        names = [one.name for one in arguments]
    return with_arguments(kernel, dict(zip(names, values, strict=True)))
