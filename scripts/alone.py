"""Checks that each source and header compiles alone, which a unity build does not show."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = [ROOT / name for name in ("include", "src", "tests")]
# The build precompiles this for the code that uses LibTorch, so nothing in it can be missing there.
PRECOMPILED = "precompiled.h"
# These are precompiled only for the files that include them anyway, so no omission is hidden.
SLOW = frozenset(["gmock/gmock.h", "CLI/CLI.hpp"])
# The same, for a file without LibTorch.
COMMON = frozenset(["nlohmann/json.hpp", "filesystem", "fmt/std.h", "spdlog/spdlog.h"])


def includes(file: Path) -> list[Path | str]:
    """Our own as paths, and the others by name."""
    names = re.findall(r'^#include ["<](.+)[">]', file.read_text(), re.MULTILINE)
    return [next((f / name for f in FOLDERS if (f / name).is_file()), name) for name in names]


@cache
def foreign_includes(file: Path) -> frozenset[str]:
    found = (foreign_includes(one) if isinstance(one, Path) else {one} for one in includes(file))
    return frozenset().union(*found)


def slow_includes(file: Path) -> frozenset[str]:
    names = foreign_includes(file)
    if any(name.startswith(("ATen/", "torch/")) for name in names):
        return names & SLOW | {PRECOMPILED}
    return names & (SLOW | COMMON)


def compiler(commands: list[dict[str, str]]) -> list[str]:
    """With the folders and definitions of all targets."""
    lines = (re.findall(r"(?<= )(?:-isystem |-I|-D)\S+", entry["command"]) for entry in commands)
    flags = dict.fromkeys(flag for line in lines for flag in line)
    program = next(word for word in commands[0]["command"].split() if word.endswith("++"))
    return [program, "-std=c++20", "-w", *shlex.split(" ".join(flags))]


def united_sources(commands: list[dict[str, str]], build: Path) -> set[Path]:
    units = (Path(entry["file"]) for entry in commands if "/Unity/" in entry["file"])
    names = (name for unit in units for name in re.findall(r'#include "(.+)"', unit.read_text()))
    return {next(p for p in (ROOT / name, build / name) if p.exists()) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    build = parser.parse_args().build.resolve()
    commands = json.loads((build / "compile_commands.json").read_text())
    headers = {header for folder in FOLDERS for header in folder.rglob("*.h")}
    sources = united_sources(commands, build)
    # A header is checked with a source that begins with it, unless more is precompiled for that.
    leading = {
        source: first for source in sources for first in includes(source)[:1] if first in headers
    }
    files = sorted(
        sources
        | headers
        - {
            first
            for source, first in leading.items()
            if slow_includes(Path(first)) == slow_includes(source)
        }
    )
    command = compiler(commands)
    jobs = int(os.environ.get("TRAINER_JOBS", len(os.sched_getaffinity(0))))

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:

        def precompile(names: frozenset[str]) -> list[str]:
            header = Path(scratch, f"{hash(names)}.h")
            header.write_text("".join(f"#include <{name}>\n" for name in sorted(names)))
            # Other people's function bodies say nothing of our includes, and take half the time.
            options = ["-c", "-Xclang", "-skip-function-bodies", "-fpch-instantiate-templates"]
            options += ["-xc++-header", str(header)]
            subprocess.run([*command, *options, "-o", f"{header}.pch"], check=True)
            return ["-include-pch", f"{header}.pch"]

        def errors_of(file: Path) -> str:
            options = [*precompiled[slow_includes(file)], "-fsyntax-only", "-xc++", str(file)]
            result = subprocess.run([*command, *options], capture_output=True, text=True)
            return result.stderr if result.returncode else ""

        kinds = set(map(slow_includes, files))
        precompiled = dict(zip(kinds, pool.map(precompile, kinds), strict=True))
        sys.exit("".join(pool.map(errors_of, files)) or None)


if __name__ == "__main__":
    main()
