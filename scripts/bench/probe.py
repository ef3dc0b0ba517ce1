"""Times `trainer init` and the default run beside Transformers embedding the same photos once.

With --repositories, compares `predict` and `embed` with Transformers on those photos instead.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

BACKBONE = "facebook/dinov2-small"
TRAINER = Path(__file__).resolve().parents[2] / "build/trainer"


def trainer(*arguments: str | Path) -> str:
    return subprocess.run([TRAINER, *arguments], check=True, capture_output=True, text=True).stdout


def batches(repository: str, files: list[Path], size: int) -> Any:
    processor = transformers.AutoImageProcessor.from_pretrained(repository, backend="pil")
    for start in range(0, len(files), size):
        pictures = [Image.open(file).convert("RGB") for file in files[start : start + size]]
        yield processor(pictures, return_tensors="pt")["pixel_values"]


def seconds_to_embed(files: list[Path], dtype: Any, size: int) -> float:
    """Without the time to start Python and to load the model."""
    model = transformers.AutoModel.from_pretrained(BACKBONE, dtype=dtype).eval()
    start = time.perf_counter()
    for pixels in batches(BACKBONE, files, size):
        model(pixels.to(dtype))
    return time.perf_counter() - start


def time_probe(photos: Path, files: list[Path], scratch: Path) -> None:
    dtypes = [torch.float32] + [torch.bfloat16] * torch.cpu._is_avx512_bf16_supported()
    tunings = [(dtype, size) for dtype in dtypes for size in (4, 32)]
    dtype, size = min(tunings, key=lambda tuning: seconds_to_embed(files[:32], *tuning))
    theirs = seconds_to_embed(files, dtype, size)
    start = time.perf_counter()
    trainer("init", scratch, "--data", photos, "--recipe=probe")
    trainer("--folder", scratch)
    ours = time.perf_counter() - start
    print(f"Transformers embeds {len(files)} photos in {theirs:.1f} s ({dtype}, batch {size}).")
    print(f"trainer's whole run takes {ours:.1f} s, or {ours / theirs:.2f} times that.")
    for name in ("eval.json", "test.json"):
        if (scratch / name).exists():
            print(f"{name}: top-1 {json.loads((scratch / name).read_text())['top1']:.2f}%")


def print_difference(title: str, ours: Any, theirs: Any) -> None:
    off = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
    print(f"  {title}: off by {np.median(off):.1e} of the norm, and at most by {off.max():.1e}")


def compare(repository: str, files: list[Path], scratch: Path) -> None:
    print(repository)
    pixels = next(batches(repository, files, len(files)))
    name = f"model.name=hf-hub:{repository}"
    trainer("embed", "--out", scratch, name, *files)
    base = transformers.AutoModel.from_pretrained(repository).eval()(pixels)
    tokens = base.last_hidden_state
    features = tokens[:, 0] if tokens.dim() == 3 else base.pooler_output.flatten(1)
    print_difference("features", np.load(scratch / "embeddings.npy"), features.numpy())
    if "Classification" not in transformers.AutoConfig.from_pretrained(repository).architectures[0]:
        return
    model = transformers.AutoModelForImageClassification.from_pretrained(repository).eval()
    logits = model(pixels).logits.numpy()
    (scratch / "config.yaml").write_text("")
    printed = trainer("predict", "--logits", "--folder", scratch, name, *files)
    lines = [json.loads(line) for line in printed.splitlines()]
    print_difference("logits", np.array([line["logits"] for line in lines]), logits)
    names = [model.config.id2label[index] for index in logits.argmax(1)]
    same = sum(line["top"][0]["label"] == name for line, name in zip(lines, names, strict=True))
    print(f"  the same label for {same} of {len(files)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a labelled folder of JPEG files")
    parser.add_argument("--repositories", nargs="+", metavar="OWNER/NAME")
    arguments = parser.parse_args()
    files = sorted(arguments.photos.rglob("*.[jJ][pP]*[gG]"))
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        for repository in arguments.repositories or []:
            compare(repository, files[:: max(len(files) // 20, 1)], Path(scratch))
        if not arguments.repositories:
            time_probe(arguments.photos, files, Path(scratch))


if __name__ == "__main__":
    main()
