"""Answers each line `["module.function", keyword arguments, file]` of a pipe with torch.save."""

import importlib
import json
import multiprocessing
import sys

import torch


def answer(function, arguments, file):
    torch.manual_seed(0)
    torch.save(function(**arguments), file)


with open(sys.argv[1], encoding="utf-8") as questions:
    for line in questions:
        name, arguments, file = json.loads(line)
        module, function = name.split(".")
        question = getattr(importlib.import_module(module), function), arguments, file
        # In a process of its own, so that no answer depends on an earlier one.
        child = multiprocessing.get_context("fork").Process(target=answer, args=question)
        child.start()
        child.join()
        if child.exitcode != 0:
            sys.exit(f"the oracle {name} failed under {sys.executable}")
        print("oracle: answered", file=sys.stderr, flush=True)
