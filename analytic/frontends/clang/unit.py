"""Hands a bundle to clang: virtual files, the prelude, the parameters and the diagnostics."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from clang import cindex

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends.clang import guard
from kernelcast.analytic.frontends.clang.pragmas import Rewritten, rewrite_pragmas
from kernelcast.analytic.ir.tree import FULL_UNROLL, Line
from kernelcast.analytic.spec.bundle import (
    DIRECTIVE,
    Bundle,
    SourceFile,
    header_of,
    without_comments,
)
from kernelcast.analytic.spec.source import TOOLCHAINS
from kernelcast.analytic.target import Target

ROOT = "/kernelcast/"
PARAMETERS = ROOT + "parameters"
PRELUDE = ROOT + "prelude"
MAIN = ROOT + "main"
UNROLL_MARKER = "__kc_unroll"

AMD_MATRIX_BUILTINS = r"__builtin_amdgcn_(?:mfma|smfmac|wmma)_\w+"
RENAMED = "__kc_file"
_STATIC = re.compile(r"^(?:__\w+__\s+)*static\b[^;{}()=]*?\b(\w+)\s*[(=[]", re.MULTILINE)
_NATIVE = Path(cindex.__file__).parent / "native"
_CXX = (
    *("-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "-std=c++20"),
    *("-ffreestanding", "-isystem", str(_NATIVE / "libcxx")),
    "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES",  # which would reach for the C library
)
_HLS = ("-target", "x86_64-linux-gnu", "-ffreestanding")
_FLAGS = {
    "cuda": _CXX,
    "hip": _CXX,
    "opencl": ("-x", "cl", "-cl-std=CL2.0", "-target", "spir64"),
    "c": ("-x", "c", "-std=gnu11", *_HLS),
    "c++": ("-x", "c++", "-std=c++17", *_HLS, "-isystem", str(_NATIVE / "libcxx")),
}
_COMMON = ("-nostdinc", "-isystem", str(_NATIVE / "resource" / "include"), "-w", "-ferror-limit=0")
# Legal in the older standards that many kernels were written to.
_LENIENT = ("-Wno-register", "-Wno-c++11-narrowing", "-Wno-incompatible-pointer-types")
# Standard headers that device code uses and that parse without a C library.
_STANDARD = frozenset({"type_traits", "limits", "utility", "initializer_list"})
_UNROLL = re.compile(r"\s*(?:(nounroll)|unroll\b(.*))", re.DOTALL)
_UNROLL_OPERATOR = re.compile(r'_Pragma\s*\(\s*"\s*(unroll\b[^"]*|nounroll\s*)"\s*\)')
_UNROLL_HINT = re.compile(r"__attribute__\s*\(\(\s*opencl_unroll_hint\s*(\([^()]*\))?\s*\)\)")
# nvcc lets assembly name a special register with one percent sign, where clang needs two.
_SPECIAL_REGISTER = re.compile(
    r"(?<=[\s,])%(?=(n?(tid|ctaid|clusterid)\.|(lane|n?warp|n?sm|grid)id|lanemask_|cluster_"
    r"|clock|globaltimer|\w+_smem_size)[^\n;\"]*;(\\[nt]|\s)*\")"
)
# It also lets the comma between two operands be left out.
_NEXT_OPERAND = re.compile(r'\)(?=[\s\\]*"[=+]?[rlfdhn]"\s*\()')
# nvcc also lets dynamic shared memory be declared as one object, where clang needs an array.
_SHARED_OBJECT = re.compile(r"(?m)^([ \t]+)extern +__shared__ +([\w:]+(?:<[^;\n]*>)?) +(\w+) *;")
_NOT_A_LOOP = re.compile(r"\s*(?:[{};]|(?!for\b|while\b|do\b)\w+\s*[^\w\s(]|(?!do\b)\w+[ \t]+\w)")


def _marker(factor: str) -> str:
    """Clang hides `#pragma unroll`. As an `if` before the loop, its factor is an expression."""
    return f"if ({UNROLL_MARKER}({factor.strip() or FULL_UNROLL})); else "


def _unroll_marker(pragma: str) -> str | None:
    match = _UNROLL.fullmatch(pragma.replace("\\\n", " "))
    return match and _marker("1" if match[1] else match[2].rstrip("; \t"))


@cache
def prelude(name: str) -> str:
    return (Path(__file__).parent / "prelude" / name).read_text(encoding="utf-8")


@cache
def _optional_headers(folder: str) -> list[tuple[re.Pattern[str], str]]:
    """Each with the pattern in its first line. Parsing them all would double a small parse."""
    paths = sorted((Path(__file__).parent / "prelude" / folder).glob("*.h"))
    texts = [path.read_text(encoding="utf-8") for path in paths]
    return [(re.compile(text.split("\n")[0].removeprefix("// For: ")), text) for text in texts]


@cache
def _index() -> Any:
    return cindex.Index.create()


@dataclass(frozen=True)
class Unit:
    """Source prepared for any number of parses."""

    bundle: Bundle
    language: str
    target: Target
    # Parameters and defines. They replace any #define of the same name in the source.
    overridden: frozenset[str]
    fast_math: bool = False
    # Code that the spec holds: the kernel's name and the macros' values.
    spelt: str = ""

    @cached_property
    def texts(self) -> list[str]:
        """Each file without comments, with its directives rewritten and its lines in place."""
        return [self._rewrite(file) for file in self.bundle.files]

    @cached_property
    def code(self) -> str:
        return "\n".join(self.texts)

    @cached_property
    def missing_headers(self) -> list[str]:
        """Quoted headers that were not found: the likely cause of an undeclared name."""
        return [
            header
            for file in self.bundle.files
            for header in re.findall(r'^\s*#\s*include\s*"([^"]+)"', file.text, re.MULTILINE)
            if header not in dict(file.includes)
        ]

    @property
    def is_fpga(self) -> bool:
        return self.target.name in TOOLCHAINS

    @cached_property
    def pragmas(self) -> dict[SourceFile, Rewritten]:
        """Each file with its FPGA pragmas as code."""
        return {
            file: rewrite_pragmas(without_comments(file.text), self.target.name, self.overridden)
            for file in (self.bundle.files if self.is_fpga else ())
        }

    def for_compiler(self, file: SourceFile) -> str:
        """A file for NVIDIA's own compiler, which reads its pragmas and its half types itself."""
        return self._rewrite(file, for_clang=False)

    def _rewrite(self, file: SourceFile, *, for_clang: bool = True) -> str:
        text = self.pragmas[file].text if self.is_fpga else without_comments(file.text)
        # In ASCII, clang's byte offsets are positions in the string.
        text = text.encode("ascii", "backslashreplace").decode()
        includes = dict(file.includes)

        def rewrite(match: re.Match[str]) -> str:
            directive, argument = match.groups()
            new: str | None = None
            if directive == "include":
                header = header_of(argument)
                if header in includes:
                    new = f'#include "{ROOT}{includes[header]}"'
                elif header not in _STANDARD or not for_clang or self.language == "opencl":
                    new = ""
            elif directive in ("define", "undef"):
                name = re.match(r"\s*(\w*)", argument)
                new = "" if name and name[1] in self.overridden else None
            elif directive == "line":
                new = ""
            elif directive == "pragma" and for_clang and (new := _unroll_marker(argument)):
                new = "" if _NOT_A_LOOP.match(text, match.end()) else new
            return match.group() if new is None else new + "\n" * argument.count("\n")

        text = DIRECTIVE.sub(rewrite, text)
        if not for_clang:
            return text
        text = _NEXT_OPERAND.sub("),", _SPECIAL_REGISTER.sub("%%", text)) if "asm" in text else text
        text = _SHARED_OBJECT.sub(r"\1extern __shared__ \2 \3_[]; auto &\3 = *\3_;", text)
        text = _UNROLL_OPERATOR.sub(lambda match: _unroll_marker(match[1]) or "", text)
        return _UNROLL_HINT.sub(lambda match: _marker(match[1] or ""), text)

    @cached_property
    def prelude(self) -> str:
        """The declarations and macros that the vendor's compiler provides."""
        is_opencl = self.language == "opencl"
        if self.is_fpga:
            return prelude("opencl.h") + prelude("intel.h") if is_opencl else self._headers("hls")
        macros = "".join(
            f"#undef {name}\n" + (f"#define {name} {value}\n" if value else "")
            for name, value in self.target.macros(self.language).items()
        )
        if self.fast_math:
            macros += "".join(
                f"#define __{name}_MATH__ 1\n" for name in ("FAST", "FAST_RELAXED", "USE_FAST")
            )
        if is_opencl:
            return macros + prelude("opencl.h")
        products = (
            f"template <class A, class B, class C, class... R> __device__ C {n}(A, B, C, R...);\n"
            for n in sorted(set(re.findall(AMD_MATRIX_BUILTINS, self.code)))
        )
        return macros + self._headers("cuda") + "".join(products)

    @cached_property
    def reads_architecture(self) -> bool:
        text = f"{self.code} {self.spelt} {self._headers('cuda')}"
        return "__CUDA_ARCH" in re.sub(r"(ifn?def|defined)[\s(]+__CUDA_ARCH__", "", text)

    def _headers(self, name: str) -> str:
        source = f"{self.code}\n{self.spelt}"
        needed = (text for pattern, text in _optional_headers(name) if pattern.search(source))
        return prelude(f"{name}.h") + "".join(needed)

    def clang(self, main: str, files: Mapping[str, str], *, guarded: bool) -> Any:
        """Parse `main` after the prelude."""
        unsaved = {MAIN: f'#include "{PRELUDE}"\n{main}', PRELUDE: self.prelude, **files}
        flags = [*_FLAGS[self.language], *_COMMON, *_LENIENT]
        if guarded and not guard.parse_ends(MAIN, flags, unsaved):
            raise KernelcastError(
                f"{self.bundle.files[0].name}: its macros, templates or expressions do not finish "
                f"expanding within {guard.MAX_SECONDS} seconds and {guard.MAX_BYTES >> 30} GiB."
            )
        try:
            return _index().parse(MAIN, flags, list(unsaved.items()))
        except cindex.TranslationUnitLoadError:
            raise KernelcastError(f"{self.bundle.files[0].name}: clang cannot parse it.") from None

    def parse(self, macros: Mapping[str, str], epilogue: str, *, guarded: bool) -> Any:
        """Parse the source. Line i of the file PARAMETERS defines the i-th macro."""
        files = {f"{ROOT}{i}": text for i, text in enumerate(self.texts)}
        files[PARAMETERS] = "".join(f"#define {name} {text}\n" for name, text in macros.items())
        return self.clang(
            f'#include "{PARAMETERS}"\n{self._main}{epilogue}', files, guarded=guarded
        )

    def unshadowed(self, main: str) -> str:
        """A parameter that has the name of a template's parameter is a macro only in the spec."""
        lists = " ".join(re.findall(r"\btemplate\s*<([^;{}]*?)__global__", self.code))
        declared = set(re.findall(r"\w\s+(\w+)\s*[,>=]", lists))
        for name in sorted(declared & self.overridden & set(re.findall(r"\w+", self.spelt))):
            push, pop = (f'#pragma {verb}_macro("{name}")\n' for verb in ("push", "pop"))
            main = f"{push}#undef {name}\n{main}{pop}"
        return main

    @cached_property
    def _main(self) -> str:
        """The named files in turn. A static function that an earlier one has too is renamed."""
        text, seen = "", set[str]()
        for position in range(self.bundle.named):
            own = set(_STATIC.findall(self.texts[position])) if self.language == "cuda" else set()
            again, seen = sorted(own & seen), seen | own
            text += "".join(f"#define {name} {name}{RENAMED}{position}\n" for name in again)
            text += f'#include "{ROOT}{position}"\n' + "".join(f"#undef {n}\n" for n in again)
        return self.unshadowed(text)

    def line(self, file: str, number: int) -> Line | None:
        """The user's file and line for a place in a virtual file, if it is one of theirs."""
        position = file.removeprefix(ROOT)
        return Line(self.bundle.files[int(position)].name, number) if position.isdigit() else None
