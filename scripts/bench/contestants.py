"""Who is compared, and how one measurement is taken: always in a new process."""

import csv
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from contests import Config, Contest

Result = dict[str, float]
TIMM = [sys.executable, str(Path(__file__).with_name("timm_peer.py"))]
VIDEO_PEER = [sys.executable, str(Path(__file__).with_name("video_peer.py"))]

# glibc then keeps freed activations, on huge pages, instead of faulting them in at every step.
KEEP_MEMORY = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x1000000000"
    ":glibc.malloc.hugetlb=1"
}


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Contestant:
    name: str
    program: list[str]
    variables: dict[str, str] = field(default_factory=dict)

    def measure(self, contest: Contest, config: Config) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.yaml").write_text(json.dumps(config))
            if contest.stage == "launch":
                return self.time_first_step(folder)
            if contest.stage == "run":
                return self.time_run(folder)
            stage = contest.stage.replace("video", "loader")
            return self.ask("bench", stage, "--folder", folder, "--images", str(contest.images))

    def ask(self, *arguments: str) -> Result:
        result: Result = json.loads(self.call(*arguments))
        return result

    def call(self, *arguments: str) -> str:
        command = [*self.program, *arguments]
        done = subprocess.run(
            command, env=os.environ | self.variables, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise Failure(f"{' '.join(command)} failed:\n{done.stderr[-4000:]}")
        return done.stdout

    def time_run(self, folder: str) -> Result:
        start = time.perf_counter()
        self.call("--folder", folder)
        seconds = time.perf_counter() - start
        with Path(folder, "summary.csv").open() as summary:
            return {"seconds": seconds, "top1": float([*csv.DictReader(summary)][-1]["eval_top1"])}

    def time_first_step(self, folder: str) -> Result:
        command = [*self.program, "--folder", folder]
        start = time.perf_counter()
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            log = ""
            for line in process.stderr or []:
                log += line
                if " [1/" in line:
                    seconds = time.perf_counter() - start
                    os.killpg(process.pid, signal.SIGKILL)  # with its loader processes
                    return {"seconds": seconds}
        raise Failure(f"{' '.join(command)} took no step:\n{log}")


def tuned_timms(with_compile: bool) -> list[Contestant]:
    """The candidates for timm at its best. All have the fused optimizer and the tuned malloc."""
    choices = [[], ["--channels-last"]]
    if with_compile:
        choices.append(["--channels-last", "--compile"])
    return [
        Contestant(" ".join(["--fused", *flags]), [*TIMM, "--fused", *flags], KEEP_MEMORY)
        for flags in choices
    ]
