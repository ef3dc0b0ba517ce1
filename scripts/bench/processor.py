"""What the processor is and can do, and how to hold both sides to less."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path

# The flag that each needs, and the variables that hold oneDNN, ATen, MKL and trainer to it.
LIMITS = {
    "avx2": (
        "avx2",
        {
            "ONEDNN_MAX_CPU_ISA": "AVX2",
            "ATEN_CPU_CAPABILITY": "avx2",
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        },
    ),
    "avx512": (
        "avx512bw",
        {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16", "MKL_ENABLE_INSTRUCTIONS": "AVX512_E3"},
    ),
}
NAMES = {"amx_bf16": "AMX", "avx512bw": "AVX-512", "avx2": "AVX2"}


@dataclass(frozen=True)
class Processor:
    name: str
    flags: frozenset[str]
    held_to: str | None  # a key of LIMITS

    @property
    def isa(self) -> str:
        flags = {LIMITS[self.held_to][0]} if self.held_to else self.flags
        return next((NAMES[flag] for flag in NAMES if flag in flags), platform.machine())

    @property
    def precisions(self) -> list[str]:
        """The fastest comes last."""
        has_bfloat16 = "avx512_bf16" in self.flags and self.held_to != "avx2"
        return ["float32", "bfloat16"] if has_bfloat16 else ["float32"]

    def __str__(self) -> str:
        isa = f"held to {self.isa}" if self.held_to else self.isa
        return f"{self.name}, {len(os.sched_getaffinity(0))} cores, {isa}"


def this_processor(held_to: str | None) -> Processor:
    first_core = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    pairs = (line.partition(":") for line in first_core.splitlines())
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:  # a virtual machine's name often hides the generation
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return Processor(name, frozenset(facts.get("flags", "").split()), held_to)
