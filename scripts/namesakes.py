"""Checks that no two files define a type of one name. The linker would mix their code up."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEFINITION = re.compile(r"(?:struct|class|union|enum class|enum) (\w+)(?: final)? [{:]")


def linked_types(file: Path) -> Iterator[str]:
    """It relies on clang-format, which indents all but the contents of namespaces."""
    namespaces: list[str] = []
    for line in file.read_text().splitlines():
        if opening := re.fullmatch(r"namespace ?([\w:]*) \{", line):
            namespaces.append(opening[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (definition := DEFINITION.match(line)) and all(namespaces):
            yield "::".join([*namespaces, definition[1]])


def main() -> None:
    places = defaultdict(set)
    for folder in ("include", "src", "tests"):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in {".h", ".cpp", ".cu"}:
                for name in linked_types(file):
                    places[name].add(str(file.relative_to(ROOT)))
    faults = [
        f"{name} is defined in {' and '.join(sorted(files))}"
        for name, files in places.items()
        if len(files) > 1
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
