"""A kernel's files without their host code, which a device compiler would refuse."""

from collections.abc import Mapping

from kernelcast.analytic.source.diagnostics import Diagnostics, declarations
from kernelcast.analytic.source.frontend import Frontend
from kernelcast.analytic.source.syntax import Syntax
from kernelcast.analytic.source.unit import ROOT

# What the standard headers, which are left out, would have provided.
_STANDARD = """
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t, ushort;
typedef unsigned uint32_t, uint; typedef unsigned long uint64_t;
#define INFINITY __int_as_float(0x7f800000)
#define FLT_MAX 3.402823466e38f
#define INT_MAX 2147483647
#define M_PI 3.14159265358979323846
"""


def _is_host(node: Syntax, diagnostics: Diagnostics) -> bool:
    if (
        node.child("CUDAGLOBAL_ATTR")
        or node.child("CUDADEVICE_ATTR")
        or node.child("CUDACONSTANT_ATTR")
    ):
        return False
    if node.kind in ("FUNCTION_DECL", "FUNCTION_TEMPLATE"):
        return "constexpr" not in node.text_from_here().partition("(")[0]
    return node.is_invalid or any(error.within(node) for error in diagnostics.errors)


def device_code(frontend: Frontend, macros: Mapping[str, str]) -> tuple[str, dict[str, str], str]:
    """The main text, the headers that it includes by name, and the kernel's name."""
    unit, (kernel, diagnostics) = frontend.unit, frontend.read(macros)
    files = {
        f"{ROOT}{i}": unit.for_compiler(file).split("\n")
        for i, file in enumerate(unit.bundle.files)
    }
    for node in declarations(kernel.tree.root):
        if _is_host(node, diagnostics):
            start, end = node.cursor.extent.start, node.cursor.extent.end
            lines = files[start.file.name]
            for number in range(start.line - 1, end.line):
                if not (lines[number].lstrip().startswith("#") or lines[number - 1].endswith("\\")):
                    lines[number] = ""
    headers = {
        path: f'#line 1 "{file.name}"\n' + "\n".join(lines)
        for (path, lines), file in zip(files.items(), unit.bundle.files, strict=True)
    }
    main = _STANDARD + "".join(f'#include "{ROOT}{i}"\n' for i in range(unit.bundle.named))
    return main, headers, frontend.name or kernel.name
