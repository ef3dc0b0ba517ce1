"""Exported models in ONNX Runtime and OpenCV, and the maths of calibration."""

import json

import cv2
import numpy as np
import onnx
import onnxruntime
import torch
from PIL import Image
from scipy.optimize import minimize
from sklearn.metrics import log_loss
from torch import nn


def open_session(file):
    onnx.checker.check_model(file, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def open_in_openvino(file):
    import openvino  # few tests need it

    return openvino.Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def run_batches(file, batches, in_opencv=False):
    session = open_session(file)
    answers = []
    for batch in batches:
        images = torch.randn(batch, *session.get_inputs()[0].shape[1:])
        if in_opencv:
            net = cv2.dnn.readNetFromONNX(file)
            net.setInput(images.numpy(), "images")
            logits = net.forward("logits")
        else:
            (logits,) = session.run(["logits"], {"images": images.numpy()})
        answers.append({"images": images, "logits": torch.from_numpy(logits)})
    return answers


def run_pictures(file, pictures, frames=0, in_openvino=False):
    """Each picture twice in a batch; with `frames`, as a video that stands still."""
    session = open_session(file)
    names = [output.name for output in session.get_outputs()]
    compiled = open_in_openvino(file) if in_openvino else None
    answers = []
    for picture in pictures:
        pixels = np.asarray(Image.open(picture).convert("RGB"))
        sample = np.stack([pixels] * frames) if frames else pixels
        feed = {"images": np.stack([sample] * 2)}
        outputs = [compiled(feed)[n] for n in names] if compiled else session.run(names, feed)
        answers.append({n: torch.tensor(o[1]) for n, o in zip(names, outputs, strict=True)})
    return answers


def describe(file):
    model = onnx.load(file, load_external_data=False)
    facts = {entry.key: entry.value for entry in model.metadata_props}
    facts["versions"] = [model.ir_version, model.opset_import[0].version]
    facts["operators"] = sorted({node.op_type for node in model.graph.node})
    facts["outputs"] = [output.name for output in model.graph.output]
    return json.dumps(facts)


def script_with_running_sum(file):
    class RunningSum(nn.Module):
        def forward(self, x):
            return x.cumsum(2)

    layers = [nn.Conv2d(3, 6, 3), RunningSum(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    torch.jit.script(nn.Sequential(*layers)).save(file)


def script_that_mixes_its_batch(file):
    class Centred(nn.Module):
        def forward(self, x):
            return x - x.mean(0, keepdim=True)

    layers = [nn.Conv2d(3, 6, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), Centred()]
    torch.jit.script(nn.Sequential(*layers)).save(file)


def calibration(scale):
    logits = torch.randn(400, 5).double() * 2
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    logits = logits * scale + torch.tensor([1, 0, 0, 0, -1])

    def posterior(point):
        shares = (logits / np.exp(point[0]) + torch.tensor(point[1:])).softmax(1)
        prior = (point[0] / 0.35) ** 2 + (point[1:] ** 2).sum()
        return log_loss(labels, shares, normalize=False) + prior / 2

    best = minimize(posterior, np.zeros(6)).x
    fitted = {"temperature": float(np.exp(best[0])), "offsets": torch.tensor(best[1:])}
    return {"logits": logits, "labels": labels} | fitted
