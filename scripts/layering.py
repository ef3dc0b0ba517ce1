"""Checks that a part includes only parts in lower rows of the table in docs/development.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GUESSERS = ("dataset/detect", "tools/init")


def rows_of_parts() -> dict[str, int]:
    table = (ROOT / "docs/development.md").read_text().split("| Part | Job |")[1].split("\n\n")[0]
    return {
        part: row
        for row, line in enumerate(table.splitlines()[2:])
        for part in re.findall(r"`(\w+)`", line.split("|")[1])
    }


def faults(rows: dict[str, int]) -> Iterator[str]:
    for folder in (ROOT / "src", ROOT / "include/trainer"):
        for file in sorted(path for path in folder.glob("*/**/*") if path.is_file()):
            part, name = file.relative_to(folder).parts[0], file.relative_to(ROOT)
            if part not in rows:
                yield f"{name}: the table has no part {part}"
                continue
            for other in re.findall(r'#include "(?:trainer/)?(\w+)/', file.read_text()):
                if other != part and rows.get(other, -1) <= rows[part]:
                    yield f"{name}: {part} may not include {other}"
            may_guess = any(file.is_relative_to(ROOT / "src" / place) for place in GUESSERS)
            if '#include "dataset/detect/' in file.read_text() and not may_guess:
                yield f"{name}: only init may guess how data is laid out"


if __name__ == "__main__":
    sys.exit("\n".join(faults(rows_of_parts())) or None)
