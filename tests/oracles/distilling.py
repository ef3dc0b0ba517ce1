"""Zen-NAS's feature distillation, from its description, on timm's models."""

import networks
import torch
from runs import whole_split
from torch import nn
from torch.nn import functional

MODELS = {"student": "resnet18", "teacher": "efficientnet_b0"}


def save_models(folder):
    for role, name in MODELS.items():
        model = networks.create(name, num_classes=6)
        for key, parameter in model.named_parameters():
            # A ReLU that flips by rounding would swamp the comparison.
            if role == "student" and key.endswith("bias") and key != "fc.bias":
                parameter.data += 3
        model.get_classifier().weight.data *= 0.1
        if role == "teacher":  # so that its maps do not fade, and depend on the picture
            for norm in model.modules():
                norm.momentum = 1
            model(whole_split(f"{folder}/data/train", input_size=96, crop_pct=1)[0])
        torch.save(model.state_dict(), f"{folder}/{role}.pth")


def maps_and_logits(model, images):
    """At strides of 16 and 32."""
    maps = []
    if hasattr(model, "conv_head"):
        model.blocks[3].register_forward_hook(lambda _, __, output: maps.append(output))
        model.bn2.act.register_forward_pre_hook(lambda _, given: maps.append(given[0].clone()))
    else:
        for stage in (model.layer3, model.layer4):
            stage.register_forward_hook(lambda _, __, output: maps.append(output))
    return maps, model(images)


def loss_and_gradients(folder, projections, roles, sizes, plain, clip):
    """For one batch of all the training pictures, with both of Zen-NAS's weights at 1."""
    images, labels = whole_split(f"{folder}/data/train", input_size=max(sizes), crop_pct=1)
    models, results = [], []
    for role, size, learns in zip(roles, sizes, (True, False), strict=True):
        model = networks.create(MODELS[role], num_classes=6)
        model.load_state_dict(torch.load(f"{folder}/{role}.pth"))
        models.append(model.double().train(learns).requires_grad_(learns))
        shrunk = functional.interpolate(images.double(), size, mode="bilinear")
        results.append(maps_and_logits(model, shrunk))
    (maps, logits), (wanted, taught) = results
    loss = functional.cross_entropy(logits, labels)
    loss = loss + functional.cross_entropy(logits, taught.softmax(1))
    parameters = dict(models[0].named_parameters())
    stored = torch.load(projections)["optimizer"]
    for index, (own, target) in enumerate(zip(maps, wanted, strict=True)):
        conv = nn.Conv2d(own.shape[1], target.shape[1], 1).double()
        norm = nn.BatchNorm2d(target.shape[1], eps=1e-3).double()
        named = dict(conv.named_parameters(f"distill.projections.{index}"))
        if not plain:
            named |= dict(norm.named_parameters(f"distill.projections.{index}.bn"))
        for key, parameter in named.items():
            parameter.data.copy_(stored[key])
        parameters |= named
        projected = conv(own) if plain else norm(conv(own)).relu()
        target = target.clamp(-clip, clip) if clip else target
        target = functional.interpolate(target, own.shape[2:], mode="bilinear")
        loss = loss + functional.smooth_l1_loss(projected, target)
    loss.backward()
    # trainer takes the divergence, which is the cross-entropy less the teacher's entropy.
    entropy = functional.cross_entropy(taught, taught.softmax(1))
    return {
        "loss": (loss - entropy).item(),
        "gradients": {k: p.grad for k, p in parameters.items()},
    }
