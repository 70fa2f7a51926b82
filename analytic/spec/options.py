"""What the options of nvcc, hipcc and the OpenCL compilers change."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.spec.values import Scalar, listed, plain

_FAST_MATH = (
    r"use_fast_math|ffast-math|Ofast|cl-fast-relaxed-math|cl-unsafe-math-optimizations|fp-relaxed"
    r"|funsafe-math-optimizations|fgpu-approx-transcendentals"
)
# Options that leave the counts as they are: targets, standards, warnings, linking, information.
_WITHOUT_EFFECT = re.compile(
    r"O[23s]?|g|c|w|W.*|m64|v|verbose|std\b.*|cl-std.*|(gpu-|offload-|amdgpu-)?(arch|target)\w*\b.*"
    r"|(gpu-|gen|generate-)?code\b.*|[lL].*|(generate-)?line-?info|Xcompiler.*|Xlinker.*|ccbin.*|fPIC"
    r"|expt-.*|extended-lambda|rdc\b.*|relocatable-device-code.*|fgpu-rdc|dc|dlto|ftz\b.*|cl-nv-verbose"
    r"|cl-(mad-enable|no-signed-zeros|denorms-are-zero|finite-math-only|kernel-arg-info)|default-.*"
    r"|restrict|res(ource)?-usage|warn.*|fmad[= ]true|ffp-contract=(fast|on)|prec-\w+[= ]true"
)


@dataclass
class Options:
    """The defaults are those of an optimising build."""

    # The options as given, without macros and folders, which have keys of their own in a spec.
    words: list[str] = field(default_factory=list)
    defines: dict[str, Scalar] = field(default_factory=dict)
    include_dirs: list[Path] = field(default_factory=list)
    # Approximate functions, and with `fast_` only those two.
    fast_math: bool = False
    fast_division: bool = False
    fast_root: bool = False
    # Whether a product and a sum become one instruction.
    contracts: bool = True
    max_registers: int = 0
    unknown: list[str] = field(default_factory=list)


def read_options(given: Any) -> Options:
    """`given` is a command line, or a list of its words."""
    text = " ".join(str(plain("A compiler option", word)) for word in listed(given)).strip()
    text = re.sub(
        r"(?:-Xptxas|--ptxas-options)[= ]\s*(\S+)", lambda m: m[1].replace(",", " "), text
    )
    options = Options()
    for word in re.split(r"(?<!Xcompiler)\s+(?=-)", text) if text else ():
        name = word.lstrip("-")
        if not word.startswith("-"):
            raise KernelcastError(f"The compiler option {word!r} does not start with a dash.")
        if include := re.fullmatch(r"(?:I|include-path[= ]|isystem )\s*(.+)", name):
            options.include_dirs.append(Path(include[1].strip("\"'")))
            continue
        if define := re.fullmatch(r"(?:D|define-macro[= ])\s*(\w+)(?:=(.*))?", name):
            value = "1" if define[2] is None else define[2]
            is_number = re.fullmatch(r"0|-?[1-9]\d{0,17}", value)
            options.defines[define[1]] = int(value) if is_number else value
            continue
        options.words.append(word)
        if re.fullmatch(_FAST_MATH, name):
            options.fast_math = options.fast_division = options.fast_root = True
        elif re.fullmatch(r"prec-div[= ]false|freciprocal-math", name):
            options.fast_division = True
        elif re.fullmatch(r"prec-sqrt[= ]false", name):
            options.fast_root = True
        elif re.fullmatch(r"fmad[= ]false|ffp-contract=off", name):
            options.contracts = False
        elif re.match(r"(cl-nv-)?maxrregcount", name):
            if not (limit := re.fullmatch(r"[\w-]+[= ]\s*(\d{1,4})", name)):
                raise KernelcastError(f"The compiler option {word!r} needs a number of registers.")
            options.max_registers = int(limit[1])
        elif not _WITHOUT_EFFECT.fullmatch(name):
            options.unknown.append(word)
    return options
