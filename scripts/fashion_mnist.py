#!/usr/bin/env python3
"""Lays out Fashion-MNIST (Zalando Research, MIT licence) as an image folder.

Reads Debian's package dataset-fashion-mnist if it is installed, and otherwise downloads the
publisher's files. Needs only Python's standard library.
"""

from __future__ import annotations

import argparse
import gzip
import hashlib
import struct
import sys
import urllib.request
import zlib
from pathlib import Path

DEBIAN = Path("/usr/share/datasets/fashion-mnist")
PUBLISHER = "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion"
# Of the unpacked content: Debian compresses the files anew.
SHA256 = {
    "t10k-images-idx3-ubyte.gz": (
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"
    ),
    "t10k-labels-idx1-ubyte.gz": (
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"
    ),
    "train-images-idx3-ubyte.gz": (
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"
    ),
    "train-labels-idx1-ubyte.gz": (
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"
    ),
}
CLASSES = [
    "t-shirt", "trouser", "pullover", "dress", "coat",
    "sandal", "shirt", "sneaker", "bag", "ankle-boot",
]  # fmt: skip
SIDE = 28


def read(name: str, source: Path | None) -> bytes:
    try:
        if source:
            packed = (source / name).read_bytes()
        else:
            with urllib.request.urlopen(f"{PUBLISHER}/{name}", timeout=60) as response:
                packed = response.read()
        content = gzip.decompress(packed)
    except (OSError, EOFError, zlib.error) as error:
        sys.exit(f"cannot get {name}: {error}. Install dataset-fashion-mnist, or pass --source")
    if hashlib.sha256(content).hexdigest() != SHA256[name]:
        sys.exit(f"{name} is not the published file: its SHA-256 checksum differs")
    return content


def grey_png(pixels: bytes) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + pixels[at : at + SIDE] for at in range(0, len(pixels), SIDE))
    header = b"IHDR" + struct.pack(">IIB4x", SIDE, SIDE, 8)
    chunks = [header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parent.parent / "configs/fashion-mnist/data"
    parser.add_argument("out", nargs="?", type=Path, default=default)
    parser.add_argument("--source", type=Path, help="a folder with the publisher's four .gz files")
    arguments = parser.parse_args()
    source = arguments.source or (DEBIAN if DEBIAN.is_dir() else None)

    for split, prefix in [("train", "train"), ("val", "t10k")]:
        images = read(f"{prefix}-images-idx3-ubyte.gz", source)[16:]
        labels = read(f"{prefix}-labels-idx1-ubyte.gz", source)[8:]
        folders = [arguments.out / split / name for name in CLASSES]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for index, label in enumerate(labels):
            pixels = images[index * SIDE * SIDE : (index + 1) * SIDE * SIDE]
            (folders[label] / f"{index}.png").write_bytes(grey_png(pixels))
        print(f"{len(labels)} images in {arguments.out / split}")


if __name__ == "__main__":
    main()
