"""Listens on a socket, and answers `["module.function", keyword arguments, file]` with torch.save.

The asker reads what the function wrote to stderr, which ends in "answered" if all went well.
"""

import contextlib
import importlib
import json
import multiprocessing
import os
import socket
import sys

import torch


def answer(asker, module, function, arguments, file):
    os.dup2(asker.fileno(), sys.stderr.fileno())
    torch.manual_seed(0)
    torch.save(getattr(importlib.import_module(module), function)(**arguments), file)
    asker.sendall(b"answered")


def begin_answer(asker):
    name, arguments, file = json.loads(asker.recv(2**24, socket.MSG_WAITALL))
    module, function = name.split(".")
    # Imported here, it serves later questions too. The child tells the asker of a failure.
    with contextlib.suppress(Exception):
        importlib.import_module(module)
    # In a process of its own, so that no answer depends on an earlier one.
    question = asker, module, function, arguments, file
    multiprocessing.get_context("fork").Process(target=answer, args=question).start()


with socket.create_server(sys.argv[1], family=socket.AF_UNIX) as server:
    print("oracle: listening", file=sys.stderr, flush=True)
    while True:
        with server.accept()[0] as asker:
            begin_answer(asker)
