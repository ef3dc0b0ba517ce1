"""Pillow's pixels, through timm's transforms where it has them."""

import random
import struct
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from timm.data import auto_augment, create_transform
from timm.data.mixup import cutmix_bbox_and_lam
from timm.data.random_erasing import RandomErasing
from timm.data.transforms import RandomResizedCropAndInterpolation
from torchvision import transforms
from torchvision.transforms import functional

FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def picture(width, height, low=0, high=255):
    """Smooth colours with noise and hard edges, which are what a resampler gets wrong."""
    rng = np.random.default_rng(width * height)
    coarse = Image.fromarray(rng.integers(0, 256, (5, 5, 3), dtype=np.uint8))
    values = np.array(coarse.resize((width, height)), dtype=float)
    values += rng.normal(0, 25, values.shape)
    values[height // 3 : height // 2, ::3] = 255
    values[::4, width // 2 :] = 0
    return Image.fromarray((low + values.clip(0, 255) * (high - low) / 255).astype(np.uint8))


def tensor(image):
    return torch.from_numpy(np.array(image))


def formats(folder):
    rgb = picture(67, 45)
    alpha = rgb.copy()
    alpha.putalpha(rgb.convert("L"))
    files = {
        "420.jpg": (rgb, {}),
        "422.jpg": (rgb, {"subsampling": 1}),
        "444.jpg": (rgb, {"subsampling": 0}),
        "progressive.jpg": (rgb, {"progressive": True}),
        "restarts.jpg": (rgb, {"restart_marker_blocks": 2}),
        "grey.jpg": (rgb.convert("L"), {}),
        "cmyk.jpg": (Image.merge("CMYK", [*rgb.split(), rgb.convert("L")]), {}),
        "png-inside.jpg": (rgb, {"format": "PNG"}),
        "palette.png": (rgb.convert("P"), {}),
        "alpha.png": (alpha, {}),
        "grey.png": (rgb.convert("L"), {}),
        "one-bit.png": (rgb.convert("1"), {}),
        "a.webp": (rgb, {"lossless": True}),
        "a.bmp": (rgb, {}),
        "a.tiff": (rgb, {}),
        "a.gif": (rgb, {}),
        "clear.gif": (rgb.convert("P"), {"transparency": int(rgb.convert("P").getpixel((0, 0)))}),
        "alpha.tif": (alpha, {}),
        "packed.tif": (rgb, {"compression": "tiff_lzw"}),
        "palette.tif": (rgb.convert("P"), {}),
        "one-bit.tif": (rgb.convert("1"), {"compression": "group4"}),
        "a.ppm": (rgb, {}),
        "a.pgm": (rgb.convert("L"), {}),
    }
    for code in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[code % 2]
        exif[0x0112] = code
        files[f"turned-{code}.jpg"] = (rgb, {"exif": exif})
    answers = {}
    for name, (image, options) in files.items():
        image.save(Path(folder, name), **options)
        answers[name] = tensor(
            ImageOps.exif_transpose(Image.open(Path(folder, name))).convert("RGB")
        )
    deep = np.asarray(rgb.convert("L"))  # Pillow would clip these to white
    Image.fromarray(deep.astype(np.uint16) * 257).save(Path(folder, "sixteen.png"))
    return answers | {"sixteen.png": answers["grey.png"]}


def drafts(file):
    picture(403, 301).save(file)
    answers = {}
    for side in (400, 150, 70, 10):
        image = Image.open(file)
        image.draft("RGB", (side, side))
        answers[str(side)] = tensor(image)
    return answers


def eval_crops():
    answers = []
    shapes = [(500, 375), (333, 500), (28, 28), (225, 224), (1900, 1300), (40, 7), (1, 1)]
    for width, height in shapes:
        source = picture(width, height)
        original = tensor(source)
        cases = [(224, 224, 0.875), (224, 224, 0.95), (32, 32, 1.0), (33, 33, 1.15)]
        cases = [(*case, "center", name) for case in cases for name in FILTERS]
        if min(width, height) > 1:
            # For a centre crop that is not square, timm always resizes bilinearly.
            cases += [(24, 40, 0.9, "center", "bilinear")]
            cases += [
                (h, 40, 0.9, mode, "bicubic") for h in (24, 40) for mode in ("squash", "border")
            ]
        for h, w, crop_pct, mode, name in cases:
            transform = create_transform(
                (3, h, w), crop_pct=crop_pct, crop_mode=mode, interpolation=name, normalize=False
            )
            answers.append({
                "source": original, "height": h, "width": w, "crop_pct": crop_pct, "mode": mode,
                "filter": name, "expected": transform(source).permute(1, 2, 0),
            })  # fmt: skip
    return answers


def ten_crops():
    source = picture(90, 64)
    *corners, centre = functional.five_crop(functional.resize(source, 32, FILTERS["bicubic"]), 24)
    views = [view for crop in [centre, *corners] for view in (crop, ImageOps.mirror(crop))]
    return {"source": tensor(source), "views": [tensor(view) for view in views]}


def policy_effects(draws):
    random.seed(0)
    np.random.seed(0)
    fill = (124, 116, 104)
    timms = {"img_mean": fill, "interpolation": FILTERS["bilinear"]}
    visions = {"fill": fill, "interpolation": transforms.InterpolationMode.BILINEAR}
    policies = {
        name: auto_augment.auto_augment_transform(name, dict(timms))
        for name in ["original", "originalr", "v0", "v0r-mstd0.5"]
    }
    for name in ["augmix", "augmix-m7-w2-d2"]:
        policies[name] = auto_augment.augment_and_mix_transform(
            name, timms | {"translate_pct": 0.3}
        )
    for name in ["imagenet", "cifar10"]:
        policies[name] = transforms.AutoAugment(transforms.AutoAugmentPolicy(name), **visions)
    policies["trivial"] = transforms.TrivialAugmentWide(**visions)
    source = picture(44, 44, 20, 220)  # timm's AugMix takes only squares

    def effect(policy):
        change = tensor(policy(source)).float() - tensor(source)
        return change.mean(), change.abs().mean()

    return [
        {
            "policy": name,
            "source": tensor(source),
            "effects": torch.tensor([effect(policy) for _ in range(draws)]),
        }
        for name, policy in policies.items()
    ]


def searched_policies():
    tables = {
        name: transforms.AutoAugment(transforms.AutoAugmentPolicy(name)).policies
        for name in ["imagenet", "cifar10"]
    }
    tables["v0"] = [
        [(op.name.removesuffix("Rel"), op.prob, op.magnitude) for op in pair]
        for pair in auto_augment.auto_augment_policy("v0", {})
    ]
    return {
        name: "".join(f"{op} {p:.1f} {m or 0}\n" for pair in table for op, p, m in pair)
        for name, table in tables.items()
    }


def operations():
    """Each operation at several magnitudes, in both directions and with both filters."""
    fill = (124, 116, 104)
    names = set(auto_augment._RAND_TRANSFORMS + auto_augment._RAND_INCREASING_TRANSFORMS)
    answers = []

    def add(name, source, magnitude, sign, resample, result):
        answers.append({
            "op": name, "source": tensor(source), "magnitude": magnitude, "sign": sign,
            "filter": resample, "expected": tensor(result),
        })  # fmt: skip

    for source in [picture(131, 97, 20, 220), Image.new("RGB", (9, 9), (7, 200, 90))]:
        for magnitude in [0, 2.7, 10, 14.2]:
            for sign, resample in [(1, "bilinear"), (-1, "bicubic")]:
                options = {
                    "img_mean": fill,
                    "interpolation": FILTERS[resample],
                    "translate_const": 100,
                }
                for name in sorted(names | {"TranslateX", "TranslateY", "PosterizeOriginal"}):
                    if name == "PosterizeIncreasing" and magnitude > 10:
                        continue  # Pillow is given a negative number of bits
                    op = auto_augment.AugmentOp(name, 1, magnitude, options | {"magnitude_max": 15})
                    with mock.patch.object(
                        auto_augment, "_randomly_negate", lambda v, s=sign: s * v
                    ):
                        add(name, source, magnitude, sign, resample, op(source))
            # CoTNet's own two. The box is centred a quarter of the way across and down.
            added = auto_augment.solarize_add(source, int(magnitude * 11))
            add("SolarizeAddUncapped", source, magnitude, 1, "bilinear", added)
            half = int(magnitude * 4)
            x, y = (int(max(0, 1 + (side - 1) / 4 - half)) for side in source.size)
            cut = source.copy()
            ImageDraw.Draw(cut).rectangle((x, y, x + 2 * half, y + 2 * half), fill)
            add("Cutout", source, magnitude, 1, "bilinear", cut)
    return answers


def policies():
    return {
        policy: " ".join(
            sorted(op.name for op in auto_augment.rand_augment_transform(policy, {}).ops)
        )
        for policy in ["rand-m9", "rand-m9-inc1"]
    }


def draws(count, width, height):
    """Samples of timm's random boxes, a row each."""
    random.seed(0)
    np.random.seed(0)
    image = Image.new("RGB", (width, height))

    def crop():
        top, left, h, w = RandomResizedCropAndInterpolation.get_params(
            image, (0.08, 1), (0.75, 4 / 3)
        )
        return left, top, w, h

    def cutmix(minmax):
        (top, bottom, left, right), share = cutmix_bbox_and_lam(
            (height, width), np.random.beta(1, 1), minmax
        )
        return right - left, bottom - top, share

    def erased():
        ones = RandomErasing(0.7, max_count=3, device="cpu")(torch.ones(1, height, width))
        return (1 - ones.mean().item(),)

    samplers = {
        "crop": crop,
        "cutmix": lambda: cutmix(None),
        "minmax": lambda: cutmix((0.2, 0.7)),
        "mixup": lambda: (np.random.beta(0.2, 0.2),),
        "erased": erased,
    }
    return {
        name: torch.tensor([[float(value) for value in sample()] for _ in range(count)])
        for name, sample in samplers.items()
    }


def write_tiff(file, samples, photometric=1):
    """Uncompressed, with any number of bands of any type, which Pillow cannot write."""
    height, width, bands = np.atleast_3d(samples).shape
    kind = "uif".index(samples.dtype.kind) + 1
    tags = {256: width, 257: height, 258: 8 * samples.itemsize, 259: 1, 262: photometric, 273: 8}
    tags |= {277: bands, 278: height, 279: samples.nbytes, 284: 1, 339: kind}
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    pixels = samples.tobytes() + b"\0" * (samples.nbytes % 2)
    head = b"II*\0" + struct.pack("<I", 8 + len(pixels))
    Path(file).write_bytes(head + pixels + struct.pack("<H", len(tags)) + entries + bytes(4))


def odd_formats(folder):
    """What a person sees in each file, where Pillow reads it otherwise or not at all."""
    photo = picture(67, 45)
    rgb, grey = np.array(photo), np.array(photo.convert("L"))
    write_tiff(f"{folder}/floats.tif", (grey / 255).astype(np.float32))
    write_tiff(f"{folder}/signed.tif", (grey.astype(int) * 257 - 2**15).astype(np.int16))
    write_tiff(f"{folder}/bands.tif", rgb)
    write_tiff(f"{folder}/infrared.tif", np.dstack([rgb, 255 - grey]), photometric=2)
    photo.save(f"{folder}/unfinished.jpg", progressive=True)
    whole = tensor(Image.open(f"{folder}/unfinished.jpg"))
    Path(folder, "unfinished.jpg").write_bytes(Path(folder, "unfinished.jpg").read_bytes()[:-2])
    greys = dict.fromkeys(["floats.tif", "signed.tif"], tensor(np.dstack([grey] * 3)))
    return (
        greys
        | dict.fromkeys(["bands.tif", "infrared.tif"], tensor(rgb))
        | {"unfinished.jpg": whole}
    )


def over_a_background(folder):
    photo = picture(67, 45)
    photo.putalpha(picture(45, 67).convert("L").resize(photo.size))
    for name in ("a.png", "a.tif", "a.webp"):
        photo.save(Path(folder, name), lossless=True, exact=True)
    behind = Image.new("RGBA", photo.size, (250, 120, 0))
    return tensor(Image.alpha_composite(behind, photo).convert("RGB"))


def nearly_blank(folder, kind):
    for i in range(16):
        grey = picture(20 + i, 20).convert("L")
        image = Image.fromarray(np.array(grey).astype(np.uint16) * 16)
        if kind == "ink":
            image = Image.merge("RGBA", [Image.new("L", grey.size)] * 3 + [grey])
        Path(folder, "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        image.save(Path(folder, "ab"[i % 2], f"{i}.png"))
