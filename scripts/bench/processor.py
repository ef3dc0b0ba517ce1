"""What the processor is and can do, and how to hold both sides to less."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path

# One each for oneDNN, for ATen and trainer's own kernels, and for MKL.
HOLD_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Processor:
    name: str
    flags: frozenset[str]
    held_to_avx2: bool

    @property
    def isa(self) -> str:
        if self.held_to_avx2:
            return "AVX2"
        names = {"amx_bf16": "AMX", "avx512bw": "AVX-512", "avx2": "AVX2"}
        return next((names[flag] for flag in names if flag in self.flags), platform.machine())

    @property
    def precisions(self) -> list[str]:
        """The fastest comes last."""
        has_bfloat16 = self.flags & {"avx512_bf16", "amx_bf16"} and not self.held_to_avx2
        return ["float32", "bfloat16"] if has_bfloat16 else ["float32"]

    def __str__(self) -> str:
        isa = "held to AVX2" if self.held_to_avx2 else self.isa
        return f"{self.name}, {len(os.sched_getaffinity(0))} cores, {isa}"


def this_processor(held_to_avx2: bool) -> Processor:
    first_core = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    pairs = (line.partition(":") for line in first_core.splitlines())
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:  # a virtual machine's name often hides the generation
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return Processor(name, frozenset(facts.get("flags", "").split()), held_to_avx2)
