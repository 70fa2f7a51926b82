"""A kernel's files as NVIDIA's run-time compiler takes them."""

from dataclasses import replace

from kernelcast.analytic.frontends.clang.frontend import ClangFrontend
from kernelcast.analytic.frontends.clang.unit import ROOT
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.target import Target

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


def device_code(kernel: Kernel, target: Target) -> tuple[str, dict[str, str], str]:
    """The main text, the headers that it includes by name, and the kernel's name."""
    frontend = ClangFrontend(kernel, target)
    unit = replace(frontend.unit, bundle=frontend.used_source())
    headers = {
        f"{ROOT}{position}": f'#line 1 "{file.name}"\n{unit.for_compiler(file)}'
        for position, file in enumerate(unit.bundle.files)
    }
    main = _STANDARD + "".join(f'#include "{ROOT}{i}"\n' for i in range(unit.bundle.named))
    return main, headers, kernel.name or frontend.function().name
