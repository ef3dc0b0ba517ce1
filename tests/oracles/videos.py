"""VideoMAE V2's frame sampling and model, written from its description with NumPy and timm."""

import numpy as np
import torch
from timm.models.vision_transformer import Block
from torch import nn
from torch.nn import functional


def dense(length, frames, rate, end):
    span = frames * rate
    if length > span:
        return np.linspace(end - span, end, frames).clip(max=end - 1).astype(int)
    some = np.linspace(0, length, length // rate)
    return (
        np.pad(some, (0, frames - len(some)), constant_values=length)
        .clip(max=length - 1)
        .astype(int)
    )


def sparse(length, frames, offset):
    if length < frames:
        return np.pad(np.arange(length), (frames - length, 0))
    return np.arange(frames) * (length // frames) + offset


def dense_test(length, frames, rate, segments):
    kept = np.arange(0, length, rate)
    kept = np.pad(kept, (0, max(frames - len(kept), 0)), mode="edge")
    starts = [int(j * ((len(kept) - frames) / (segments - 1))) for j in range(segments)]
    return np.stack([kept[start : start + frames] for start in starts])


def indices(lengths, frames, rate, segments):
    answers = []
    for length in lengths:
        part, tick = length // frames, length / frames
        ends = range(frames * rate, max(length, frames * rate + 1))
        clips = {
            "dense": dense(length, frames, rate, (frames * rate + length) // 2),
            "sparse": sparse(length, frames, (part - 1) // 2),
            "raw": sparse(length, frames, part // 2),
            "dense_draws": np.stack([dense(length, frames, rate, end) for end in ends]),
            "dense_test": dense_test(length, frames, rate, segments),
            "sparse_test": [
                [int(j * tick / segments + tick * i) for i in range(frames)]
                for j in range(segments)
            ],
        }
        answers.append({name: torch.tensor(clip) for name, clip in clips.items()})
    return answers


def crops(size, count):
    source = torch.randint(256, (41, 70, 3), dtype=torch.uint8)
    width = int(size * 70 / 41)
    resized = functional.interpolate(
        source.permute(2, 0, 1)[None].float(), (size, width), mode="bilinear"
    )
    starts = [int(c * (width - size) / (count - 1)) for c in range(count)]
    return {
        "source": source,
        "crops": [resized[0, :, :, x : x + size].permute(1, 2, 0) for x in starts],
    }


def positions(width, source, target):
    columns = np.arange(width)
    angles = np.arange(np.prod(source))[:, None] / 10000 ** (2 * (columns // 2) / width)
    table = torch.tensor(np.where(columns % 2, np.cos(angles), np.sin(angles))).float()
    table = functional.interpolate(
        table.view(*source, width).movedim(3, 1), target[1:], mode="bicubic"
    )
    table = functional.interpolate(table.movedim(1, 0)[None], target, mode="trilinear")
    return table.flatten(2).mT


def logits(width, depth, heads, hidden, patch, source, shape, pool):
    """Also the weights: as a fine-tuned checkpoint has them, and as one from pre-training."""
    model = nn.ModuleDict(
        {
            "patch_embed": nn.ModuleDict(
                {"proj": nn.Conv3d(3, width, (2, patch, patch), (2, patch, patch))}
            ),
            "blocks": nn.Sequential(
                *[
                    Block(
                        width,
                        heads,
                        hidden / width,
                        qkv_bias=True,
                        norm_layer=lambda n, **_: nn.LayerNorm(n, 1e-6),
                    )
                    for _ in range(depth)
                ]
            ),
            "fc_norm" if pool == "avg" else "norm": (norm := nn.LayerNorm(width, 1e-6)),
            "head": nn.Linear(width, 7),
        }
    )
    weights = model.state_dict()
    for key in [key for key in weights if key.endswith("qkv.bias")]:
        query, on_keys, value = weights.pop(key).chunk(3)
        on_keys.zero_()
        weights |= {
            key.replace("qkv.bias", "q_bias"): query,
            key.replace("qkv.bias", "v_bias"): value,
        }
    clips = torch.randn(1, 3, *shape)
    with torch.no_grad():
        grid = model["patch_embed"]["proj"](clips)
        tokens = model["blocks"](grid.flatten(2).mT + positions(width, source, grid.shape[2:]))
        result = model["head"](norm(tokens.mean(1) if pool == "avg" else tokens[:, 0]))
    encoder = {
        f"encoder.{key}": value
        for key, value in weights.items()
        if key.startswith(("patch", "blocks"))
    }
    extras = [
        "mask_token",
        "encoder.norm.weight",
        "decoder.head.weight",
        "encoder_to_decoder.weight",
    ]
    pretrained = encoder | {key: torch.ones(width) for key in extras}
    return {"weights": weights, "pretrained": pretrained, "clips": clips, "logits": result}
