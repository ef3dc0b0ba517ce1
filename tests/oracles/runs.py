"""Whole runs in timm, and files that cross between Python and trainer."""

import argparse
import os
from pathlib import Path

import networks
import timm
import torch
from safetensors.torch import save_file
from timm.data import ImageDataset, create_transform
from timm.models import load_checkpoint, model_parameters
from timm.optim import create_optimizer_v2
from timm.scheduler import create_scheduler_v2
from timm.utils import ModelEmaV3, accuracy, dispatch_clip_grad
from torch.nn.functional import cross_entropy


def whole_split(folder, **transform):
    dataset = ImageDataset(folder, transform=create_transform(**transform))
    images, labels = zip(*dataset, strict=True)
    return torch.stack(images), torch.tensor(labels)


def train(folder, size, opt, clip_mode, clip, lr):
    """One batch holds all the data, so the order of samples plays no part."""
    model = networks.create("resnet18", num_classes=6)
    for key, parameter in model.named_parameters():
        # A ReLU that flips by rounding would swamp the comparison, so keep them all well open.
        if parameter.dim() == 1 and key.endswith("bias") and key != "fc.bias":
            parameter.data += 3
    model.fc.weight.data *= 0.1
    torch.save(model.state_dict(), f"{folder}/initial.pth")
    plain = {"input_size": size, "crop_pct": 1}
    images, labels = whole_split(f"{folder}/data/train", **plain)
    val_images, val_labels = whole_split(f"{folder}/data/val", **plain)
    optimizer = create_optimizer_v2(
        model, opt, lr, 0.05, 0.9, **({"eps": 1e-3} if "adam" in opt else {})
    )
    scheduler, epochs = create_scheduler_v2(
        optimizer, "cosine", 5, min_lr=1e-5, warmup_epochs=2, warmup_lr=1e-4
    )
    ema = ModelEmaV3(model, decay=0.6)
    rows = []
    for epoch in range(epochs):
        loss = cross_entropy(model.train()(images), labels, label_smoothing=0.1)
        loss.backward()
        dispatch_clip_grad(model_parameters(model, clip_mode == "agc"), clip, clip_mode)
        optimizer.step()
        optimizer.zero_grad()
        ema.update(model)
        logits = model.eval()(val_images)
        top1, top5 = accuracy(logits, val_labels, (1, 5))
        rows.append({
            "lr": optimizer.param_groups[0]["lr"],
            "train_loss": loss.item(),
            "eval_loss": cross_entropy(logits, val_labels).item(),
            "eval_top1": top1.item(),
            "eval_top5": top5.item(),
            "ema_loss": cross_entropy(ema(val_images), val_labels).item(),
        })  # fmt: skip
        scheduler.step(epoch + 1)
    return {"weights": model.state_dict(), "ema": ema.module.state_dict(), "rows": rows}


def open_snapshot(file, images):
    snapshot = torch.load(file, weights_only=True)
    model = timm.create_model(snapshot["arch"], num_classes=len(snapshot["trainer"]["classes"]))
    load_checkpoint(model, file, strict=True)
    model.load_state_dict(snapshot["state_dict"], strict=True)
    settings = snapshot["trainer"]["preprocessing"]
    batch, _ = whole_split(images, **settings | {"input_size": tuple(settings["input_size"])})
    return {"keys": " ".join(snapshot), "epoch": snapshot["epoch"], "logits": model.eval()(batch)}


class Trap:
    """Unpickling this in Python would create a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def save_variants(folder):
    """The ways in which people save weights."""
    out = Path(folder)
    model = networks.create("resnet14", num_classes=6)
    state = model.state_dict()
    optimizer = torch.optim.SGD(model.parameters(), 0.1).state_dict()
    extras = {"args": argparse.Namespace(lr=0.1), "optimizer": optimizer, "tags": {1, 2}}
    wrapped = {f"module.{key}": value for key, value in state.items()}
    torch.save(state, out / "bare.pth")
    torch.save({"model": state, "big": 2**100, "raw": b"\xff"}, out / "p4.pth", pickle_protocol=4)
    torch.save({"model_state_dict": model.state_dict(keep_vars=True)}, out / "parameters.pth")
    timm_keys = {"epoch": 2, "arch": "resnet14", "version": 2}
    torch.save(timm_keys | extras | {"state_dict": wrapped}, out / "timm.pth")
    torch.save({"state_dict": state, "trap": Trap(f"{folder}/sprung")}, out / "trap.pth")
    torch.save(model.to(memory_format=torch.channels_last).state_dict(), out / "strided.pth")
    legacy = {"_use_new_zipfile_serialization": False}
    torch.save(state, out / "legacy.pth", **legacy)
    torch.save(
        extras | {"state_dict": wrapped, "trap": Trap(f"{folder}/sprung")},
        out / "legacy-timm.pth",
        **legacy,
    )
    torch.save({"student": state}, out / "nested.pth")
    save_file({key: value.contiguous() for key, value in state.items()}, out / "a.safetensors")
    torch.save(model, out / "module.pth")
    return state


def stem_mean(folder):
    """The mean output of the averaged first convolution, over the whole training split."""
    state = torch.load(f"{folder}/snapshot/model_swa.pth.tar")["state_dict"]
    plain = {"input_size": 24, "crop_pct": 1, "interpolation": "bilinear"}
    images, _ = whole_split(f"{folder}/data/train", **plain)
    return torch.conv2d(images, state["conv1.weight"], padding=1).mean((0, 2, 3))
