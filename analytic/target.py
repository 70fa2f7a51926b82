"""The little about a device that changes what a kernel compiles to and how it is counted."""

import re
from dataclasses import dataclass
from functools import cached_property

# The predefined macros that differ between devices.
DEVICE_MACROS = re.compile(r"__(CUDA_ARCH|CUDA__|HIP|AMD|NV|gfx)|cl_|FP_FAST")


@dataclass(frozen=True)
class Target:
    """Devices with equal targets share their counts."""

    # The compiler's name for the architecture, such as sm_86 or gfx90a.
    name: str = "sm_80"
    warp_size: int = 32
    banks: int = 32
    bank_bytes: int = 4
    max_registers_per_thread: int = 255
    registers_per_sm: int = 65536
    max_warps_per_sm: int = 64

    @cached_property
    def capability(self) -> int:
        """NVIDIA's compute capability times ten, or 0 for other vendors."""
        digits = self.name.removeprefix("sm_").rstrip("af")
        return int(digits) if digits.isdigit() else 0

    @property
    def by_half_warp(self) -> bool:
        """Whether memory serves half a warp at a time, as on capability 1.x."""
        return 0 < self.capability < 20

    @property
    def is_vliw(self) -> bool:
        """Whether it is one of AMD's TeraScale chips, such as rv670."""
        return self.name.startswith("rv")

    def macros(self, language: str) -> dict[str, str]:
        """What the vendor's compiler predefines. An empty value undefines the name."""
        if language == "opencl":
            return {"__NV_CL_C_VERSION" if self.capability else "__AMD__": "120"}
        hip = {"__HIPCC__": "1", "__HIP_DEVICE_COMPILE__": "1"} if language == "hip" else {}
        if self.capability:
            platform = {"__HIP_PLATFORM_NVIDIA__": "1"} if hip else {}
            return {"__CUDACC__": "1", "__CUDA_ARCH__": f"{self.capability}0", **hip, **platform}
        return {
            **(
                {"__CUDA_ARCH__": "", **hip} if hip else {"__CUDACC__": "1", "__CUDA_ARCH__": "700"}
            ),
            "__HIP_PLATFORM_AMD__": "1",
            "__AMDGCN_WAVEFRONT_SIZE": str(self.warp_size),
            "__AMDGCN_WAVEFRONT_SIZE__": str(self.warp_size),
            f"__{self.name}__": "1",
        }
