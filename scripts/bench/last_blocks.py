"""Scores and times the default run beside a plain fine-tuning of DINOv2's last four blocks.

FOLDER has class folders in train/, and fresh pictures in test/, which neither side trains on.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from probe import BACKBONE, trainer

EPOCHS, BATCH, BLOCKS, SIDE = 6, 16, 4, 224


def load(files: list[Path]) -> torch.Tensor:
    pictures = [np.array(Image.open(file).convert("RGB").resize((SIDE, SIDE))) for file in files]
    pixels = torch.from_numpy(np.stack(pictures)) / 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return ((pixels - mean) / deviation).permute(0, 3, 1, 2)


def plain_recipe(train: list[Path], test: list[Path]) -> tuple[float, list[str]]:
    """The seconds after the model has loaded, and the classes of the fresh pictures."""
    classes = sorted({file.parent.name for file in train})
    model = transformers.AutoModel.from_pretrained(BACKBONE).requires_grad_(False)
    head = torch.nn.Linear(2 * model.config.hidden_size, len(classes))
    learning = [*model.encoder.layer[-BLOCKS:].parameters(), *model.layernorm.parameters()]
    for parameter in learning:
        parameter.requires_grad_()

    def logits(images: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            tokens = model(images).last_hidden_state
        outputs: torch.Tensor = head(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1))
        return outputs

    start = time.perf_counter()
    images, labels = load(train), torch.tensor([classes.index(f.parent.name) for f in train])
    optimizer = torch.optim.AdamW([{"params": learning}, {"params": head.parameters()}])
    steps = EPOCHS * -(-len(train) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [1e-4, 1e-3], total_steps=steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(train)).split(BATCH):
            mirrored = torch.rand(len(rows), 1, 1, 1) < 0.5
            batch = torch.where(mirrored, images[rows].flip(3), images[rows])
            optimizer.zero_grad()
            torch.autograd.backward(torch.nn.functional.cross_entropy(logits(batch), labels[rows]))
            torch.nn.utils.clip_grad_norm_([*learning, *head.parameters()], 1)
            optimizer.step()
            schedule.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        guesses = torch.cat([logits(batch).argmax(1) for batch in load(test).split(BATCH)])
    return seconds, [classes[guess] for guess in guesses]


def default_run(photos: Path, test: list[Path], seed: int) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        trainer("init", scratch, "--data", photos / "train", f"seed={seed}")
        trainer("--folder", scratch)
        seconds = time.perf_counter() - start
        lines = trainer("predict", "--folder", scratch, *test).splitlines()
    return seconds, [json.loads(line)["top"][0]["label"] for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    train, test = (sorted(arguments.folder.glob(f"{split}/*/*")) for split in ("train", "test"))
    torch.manual_seed(arguments.seed)
    theirs = plain_recipe(train, test)
    ours = default_run(arguments.folder, test, arguments.seed)
    for name, (seconds, guesses) in (("The plain recipe", theirs), ("trainer", ours)):
        right = sum(guess == file.parent.name for guess, file in zip(guesses, test, strict=True))
        print(f"{name}: top-1 {100 * right / len(test):.1f}% after {seconds:.0f} s")
    print(f"trainer takes {ours[0] / theirs[0]:.2f} times as long.")


if __name__ == "__main__":
    main()
