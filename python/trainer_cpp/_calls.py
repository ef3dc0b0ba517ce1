"""Runs the program: arguments in, and its log, its output and its errors out."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import IO, Any

from ._program import InputError, TrainerError, find_program

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, object]
BAD_INPUT = 2


def text_of(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | tuple) else str(value)


def words_for(overrides: Overrides | None, **flags: object) -> list[str]:
    """Flags that are None or False are left out."""
    words = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is not None and value is not False:
            words.append(flag if value is True else f"{flag}={text_of(value)}")
    for key, value in (overrides or {}).items():
        words.append(f"{key}={text_of(value)}")
    return words


def start(words: list[str], **streams: Any) -> "subprocess.Popen[bytes]":
    program, environment = find_program()
    # In a session of its own, it gets one Ctrl-C from us and no second from the terminal.
    return subprocess.Popen([program, *words], env=environment, start_new_session=True, **streams)


def failure(code: int, log: str) -> TrainerError:
    _, found, message = f"\n{log}".rpartition("\nerror: ")
    if not found:
        message = f"trainer ended with code {code}: {log[-2000:]}"
    return (InputError if code == BAD_INPUT else TrainerError)(message.strip())


def relay(log: IO[bytes], lines: list[str]) -> None:
    """Through sys.stderr, which a notebook shows."""
    for line in log:
        lines.append(line.decode(errors="replace"))
        print(lines[-1], end="", file=sys.stderr, flush=True)


def call(words: list[str]) -> str:
    """Returns what the command printed. Ctrl-C lets it save, and is then raised."""
    lines: list[str] = []
    interrupted = False
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output,
        start(words, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE) as process,
    ):
        assert process.stderr is not None
        while process.returncode is None:
            try:
                relay(process.stderr, lines)
                process.wait()
            except KeyboardInterrupt:
                interrupted = True
                process.send_signal(signal.SIGINT)
        if interrupted:
            raise KeyboardInterrupt
        if process.returncode != 0:
            raise failure(process.returncode, "".join(lines))
        output.seek(0)
        return output.read()
