"""Packs the program and its Python module, with the libraries of this environment."""

import argparse
import itertools
import json
import re
import runpy
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PREFIX = Path(sys.prefix)
PATCHELF = PREFIX / "bin/patchelf"
PACKAGE = "trainer_cpp"
TAG = "py3-none-manylinux_2_28_x86_64"
# No file of theirs is bundled, but two are compiled in, and the last has libfreetype6's licence.
ALSO_CREDITED = ["cli11", "nlohmann_json", "freetype"]
# These let an MIT program ship with a shared library. Any other needs a person to read it.
ALLOWED_LICENCE = re.compile(
    r"MIT|0BSD|BSD-[23]-Clause.*|Apache-2\.0.*|Zlib|ISC|curl|bzip2-.*|HPND.*|FTL|JasPer-2\.0|"
    r"IJG|libpng.*|zlib-ack.*|BSL-1\.0|Unicode-3\.0|MPL-2\.0|LGPL-.*|"
    r"GPL-3\.0-.* WITH GCC-exception-.*"
)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def may_bundle(licence: str) -> bool:
    return any(
        all(ALLOWED_LICENCE.fullmatch(part.strip("() ")) for part in choice.split(" AND "))
        for choice in licence.split(" OR ")
    )


def own_libraries(program: Path, uses_pips_torch: bool) -> dict[str, Path]:
    """By the name that is loaded. pip's torch must have its own CUDA and OpenMP runtimes."""
    loaded = re.findall(r"(\S+) => (/\S+)", output_of("ldd", program))
    return {
        name: Path(file).resolve()
        for name, file in loaded
        if Path(file).is_relative_to(PREFIX)
        and not (uses_pips_torch and re.match(r"lib(cu(?!rl)|nv|gomp)", name))
    }


def owners_of(files: set[Path]) -> list[dict[str, Any]]:
    records = [json.loads(file.read_text()) for file in sorted(PREFIX.glob("conda-meta/*.json"))]
    return [
        record
        for record in records
        if record["name"] in ALSO_CREDITED or files & {PREFIX / name for name in record["files"]}
    ]


def write_licences(owners: list[dict[str, Any]], folder: Path) -> None:
    refused = [f"{o['name']} ({o['license']})" for o in owners if not may_bundle(o["license"])]
    if refused:
        sys.exit(f"error: the licences of these may not allow bundling: {', '.join(refused)}")
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder)
    lines = [
        "This wheel holds these conda-forge builds, without symbol tables or ICU's locales. Each",
        "one's folder here has its licence, and its recipe, which names its source. The shared",
        f"libraries are in {PACKAGE}/lib, where you may replace them.",
        "",
    ]
    for owner in owners:
        lines.append(f"{owner['name']} {owner['version']} {owner['build']}: {owner['license']}")
        for part in ("licenses", "recipe"):
            source = Path(owner["extracted_package_dir"]) / "info" / part
            if source.is_dir():
                shutil.copytree(
                    source, folder / owner["name"] / part, ignore_dangling_symlinks=True
                )
        for name in filter(lambda name: name.startswith("share/licenses/"), owner["files"]):
            shutil.copy(PREFIX / name, folder / owner["name"])
    (folder / "BUNDLED.txt").write_text("\n".join(lines) + "\n")


def write_metadata(folder: Path, version: str, needs: list[str]) -> None:
    (folder / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: trainer-cpp\nVersion: {version}\n"
        "Summary: Trains image and video classifiers from an experiment folder\n"
        "License: MIT; licenses/BUNDLED.txt lists the libraries\nRequires-Python: >=3.10\n"
        + "".join(f"Requires-Dist: {one}\n" for one in needs)
        + f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text()}"
    )
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: trainer\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    )
    (folder / "entry_points.txt").write_text(
        f"[console_scripts]\ntrainer = {PACKAGE}._program:main\n"
    )


def copy_libraries(libraries: dict[str, Path], folder: Path) -> None:
    """A wheel has no links. So a file with several names is kept once, and asked for by that."""
    folder.mkdir()
    kept = {file: name for name, file in libraries.items()}
    for file, name in kept.items():
        output_of(PREFIX / "bin/strip", "--strip-unneeded", "-o", folder / name, file)
    for copy in [*folder.iterdir(), folder.parent / "bin/trainer"]:
        for name in output_of(PATCHELF, "--print-needed", copy).split():
            if (own := kept.get((PREFIX / "lib" / name).resolve(), name)) != name:
                output_of(PATCHELF, "--replace-needed", name, own, copy)


def blank_locales(library: Path) -> None:
    """Only ICU's encodings and normal forms are used. As zeros, its locales zip to nothing."""
    data = bytearray(library.read_bytes())
    header = data.index(b"CmnD") - 12
    table = header + struct.unpack_from("<H", data, header)[0]
    (count,) = struct.unpack_from("<I", data, table)
    entries = struct.iter_unpack("<II", data[table + 4 : table + 4 + 8 * count])
    for (name, start), (_, end) in itertools.pairwise(entries):
        if data[table + name : data.index(0, table + name)].endswith((b".res", b".dict", b".brk")):
            data[table + start : table + end] = bytes(end - start)
    library.write_bytes(data)


def pack(program: Path, out: Path, torch: Path | None) -> None:
    facts = runpy.run_path(str(torch / "version.py")) if torch else {}
    flavor = "cu" + facts["cuda"].replace(".", "") if torch else "cpu"
    version = f"{output_of(program, '--version').split()[1]}+{flavor}"
    libraries = own_libraries(program, uses_pips_torch=torch is not None)
    needs = ["certifi", "pillow>=10"]
    with tempfile.TemporaryDirectory() as tree:
        package, info = Path(tree) / PACKAGE, Path(tree) / f"{PACKAGE}-{version}.dist-info"
        shutil.copytree(
            ROOT / "python" / PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__")
        )
        if torch:
            wanted = {"wanted": facts["__version__"].split("+")[0], "cuda": facts["cuda"]}
            (package / "torch.json").write_text(json.dumps(wanted))
            needs.append(f"torch=={wanted['wanted']}")
        write_licences(owners_of(set(libraries.values())), info / "licenses")
        write_metadata(info, version, needs)
        (package / "bin").mkdir()
        copy = shutil.copy(program, package / "bin/trainer")
        output_of(PATCHELF, "--force-rpath", "--set-rpath", "$ORIGIN/../lib", copy)
        copy_libraries(libraries, package / "lib")
        blank_locales(next(package.glob("lib/libicudata.*")))
        out.mkdir(parents=True, exist_ok=True)
        print(output_of(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", out), end="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--torch", type=Path, help="pip's, which the CUDA program was built with")
    pack(**vars(parser.parse_args()))
