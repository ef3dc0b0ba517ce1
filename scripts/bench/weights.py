"""Saves timm's weights as FOLDER/MODEL.pth, so that no download falls into a timed span.

A name with a tag, such as resnet18.a1_in1k, gets the hub's weights, and any other random ones.
"""

import argparse
from pathlib import Path

import timm
import torch


def random_model(name: str) -> torch.nn.Module:
    """With BatchNorm statistics that fit, or activations would dwindle to slow subnormals."""
    model = timm.create_model(name)
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        torch.nn.init.ones_(norm.weight)  # timm starts residual branches at zero
    if norms:
        with torch.no_grad():
            model(torch.randn(2, *model.pretrained_cfg["input_size"]))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    for name in arguments.models:
        model = timm.create_model(name, pretrained=True) if "." in name else random_model(name)
        torch.save(model.state_dict(), arguments.folder / f"{name}.pth")


if __name__ == "__main__":
    main()
