"""Calls `module.function` with JSON keyword arguments and saves what it returns with torch.save."""

import importlib
import json
import sys

import torch

name, arguments, answer = sys.argv[1:]
module, function = name.split(".")
torch.manual_seed(0)
torch.save(getattr(importlib.import_module(module), function)(**json.loads(arguments)), answer)
