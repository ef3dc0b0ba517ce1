"""Data sets and pictures as other libraries write them."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow.parquet
import tifffile
import torch
from files import noise, write_tar
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from PIL import Image, ImageOps, PngImagePlugin

PETS = ["cat", "dog"]


def write_zip(file, members, compression=zipfile.ZIP_DEFLATED):
    file.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members:
            archive.writestr(name, content)


def zip_folder(folder, file):
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    write_zip(Path(file), [(str(path.relative_to(folder)), path.read_bytes()) for path in files])


def write_parquet(file, columns, features, **options):
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    file.parent.mkdir(parents=True, exist_ok=True)
    table = pyarrow.table(columns).replace_schema_metadata(notes)
    pyarrow.parquet.write_table(table, file, **options)


def packed_layouts(data, into):
    for split in ("train", "val"):
        folder = Path(data, split)
        files = sorted(folder.glob("*/*"), key=lambda file: (file.parent.name, int(file.stem)))
        classes = sorted({file.parent.name for file in files}, reverse=True)
        zip_folder(folder, Path(into, f"zip/{split}.zip"))
        for shard, own in enumerate((files[:7], files[7:])):
            columns = {
                "image": [{"bytes": file.read_bytes(), "path": None} for file in own],
                "label": [classes.index(file.parent.name) for file in own],
            }
            file = Path(into, f"parquet/{split}-{shard:05}-of-00002.parquet")
            write_parquet(file, columns, {"label": {"names": classes}}, row_group_size=5)


def odd_zips(folder):
    members = [("größe/a b.jpg", b"x" * 100_000), ("größe/empty.jpg", b""), ("__MACOSX/a", b"")]
    for name in ("stored", "deflated", "bzip2"):
        write_zip(Path(folder, f"{name}.zip"), members, getattr(zipfile, f"ZIP_{name.upper()}"))

    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    # Without seeking, each file's size comes after it.
    with zipfile.ZipFile(pipe := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(content)
    Path(folder, "streamed.zip").write_bytes(pipe.getvalue())


def parquet_of_every_kind(folder):
    """Writes the same pictures in each way, and each row's bytes into rows/."""
    rng = np.random.default_rng(0)
    rows = [rng.bytes(rng.integers(1, 40_000)) + b"ab" * rng.integers(9000) for _ in range(40)]
    rows[9] = rows[2]
    Path(folder, "rows").mkdir()
    for row, content in enumerate(rows):
        Path(folder, f"rows/{row}.png").write_bytes(content)
    columns = {"mask": [b"m"] * 41, "image": [{"bytes": row} for row in rows] + [None]}
    for codec in ("none", "snappy", "zstd", "gzip", "lz4"):
        for version in ("1.0", "2.0"):
            for dictionary in (False, True):
                write_parquet(
                    Path(folder, f"{codec}-{version}-{dictionary}.parquet"),
                    columns,
                    {},
                    compression=codec,
                    data_page_version=version,
                    use_dictionary=dictionary,
                    row_group_size=25,
                    write_batch_size=7,
                    data_page_size=300_000,
                    dictionary_pagesize_limit=300_000,
                )


def hub_data_set(folder):
    features = {"kind": {"names": PETS}, "tags": {"feature": {"names": ["in", "out", "wet"]}}}
    shards = {"train-00000-of-00002": 8, "train-00001-of-00002": 8, "validation-0": 6, "test": 4}
    for name, count in shards.items():
        columns = {
            "image": [{"bytes": noise("JPEG"), "path": f"x/{name}_{i}.jpg"} for i in range(count)],
            "kind": [-1 if name == "test" else i % 2 for i in range(count)],
            "tags": [[i % 2, 2][: 1 + i % 3] for i in range(count)],
            "weight": [1.5 + i for i in range(count)],
            "embedding": [[0.5] * 300] * count,
        }
        write_parquet(Path(folder, f"data/{name}.parquet"), columns, features)


def repeated_keys(folder):
    members = []
    for label in range(2):
        for i in range(8):
            members += [(f"{i}.jpg", noise("JPEG") + b"%d" % label), (f"{i}.cls", b"%d" % label)]
    write_tar(Path(folder, "train-000.tar"), members)


def workbook(file, kind):
    """Of images/0.jpg to 15.jpg, the first eight are cats."""
    book = openpyxl.Workbook()
    book.active["A1"] = "Labels of March"
    rows = [[f"{i}.jpg", PETS[i // 8]] for i in range(16)]
    if kind == "styled":
        sheet = book.create_sheet("Labels")
        for number, row in enumerate([["File name", "Class"], *rows], 3):
            sheet.cell(number, 2, row[0])
            sheet.cell(number, 3, row[1])
        sheet["C4"] = CellRichText("c", TextBlock(InlineFont(b=True), "at"))
        sheet.merge_cells("C12:C19")
    else:
        for name, own in zip(kind.split(), (rows[2:14], rows[:2] + rows[14:]), strict=True):
            sheet = book.create_sheet(name)
            for row in [["file", "label"], *own]:
                sheet.append(row)
    book.save(file)


def smooth(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return Image.fromarray(coarse).resize((60, 40), Image.Resampling.BICUBIC)


def turned_pictures(folder):
    """Each file's name, with the upright pixels that Pillow gives."""
    for code in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = code
        xmp = f'<x:xmpmeta><rdf:Description tiff:Orientation="{code}"/></x:xmpmeta>'
        notes = PngImagePlugin.PngInfo()
        notes.add_itxt("XML:com.adobe.xmp", xmp)
        smooth(0).save(Path(folder, f"{code}.jpg"), xmp=xmp.encode())
        smooth(0).save(Path(folder, f"{code}.png"), pnginfo=notes)
    smooth(0).save(Path(folder, "both.jpg"), xmp=xmp.replace("8", "3").encode(), exif=exif)
    upright = {
        file.name: ImageOps.exif_transpose(Image.open(file)) for file in Path(folder).iterdir()
    }
    return {
        name: torch.from_numpy(np.array(image.convert("RGB"))) for name, image in upright.items()
    }


def paged_tiffs(folder):
    bands = np.array(smooth(0)).transpose(2, 0, 1)
    tifffile.imwrite(Path(folder, "channels.tif"), bands, photometric="minisblack")
    tifffile.imwrite(Path(folder, "stack.tif"), np.tile(bands, (2, 1, 1)), photometric="minisblack")
    with tifffile.TiffWriter(Path(folder, "pyramid.tif")) as pyramid:
        pyramid.write(np.array(smooth(0)))
        pyramid.write(np.array(smooth(0))[::2, ::2], subfiletype=1)
    return torch.from_numpy(np.array(smooth(0)))


def marked_pixels(folder, kind):
    for i in range(16):
        grey = np.array(ImageOps.autocontrast(smooth(i).convert("L"))).clip(0, 250)
        values, tags = grey.astype(np.uint16), []
        if kind == "hot":
            values[i, 0] = 3000 * (i + 1)
        elif kind == "saturated":
            values[:5] = 65535
        else:
            values = grey.astype(np.float32) / 250 * (40 if kind == "tagged" else 1)
            values[:5] = -50 if kind == "tagged" else -9999
            tags = [(42113, "s", 0, "-50")] * (kind == "tagged")
        Path(folder, PETS[i % 2]).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(Path(folder, PETS[i % 2], f"{i}.tif"), values, extratags=tags)


def tiny_files(folder):
    """Seeds for the fuzzer."""
    write_zip(Path(folder, "a.zip"), [("a/1.jpg", b"ab" * 40), ("a/1.cls", b"1"), ("b", b"")])
    columns = {"image": [{"bytes": b"ab" * 30, "path": "a.jpg"}] * 2, "tags": [[0], [0, 1]]}
    features = {"tags": {"feature": {"names": PETS}}}
    options = {"store_schema": False, "write_statistics": False}
    write_parquet(Path(folder, "a.parquet"), columns, features, **options)
