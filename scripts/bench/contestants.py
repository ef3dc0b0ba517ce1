"""Who is compared, and how one measurement is taken: always in a new process."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from contests import Config, Contest, warm_up_batches

Result = dict[str, float]

# glibc then keeps freed activations, on huge pages, instead of faulting them in at every step.
KEEP_MEMORY = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x1000000000"
    ":glibc.malloc.hugetlb=1"
}

# The candidates for timm at its best. All have the fused optimizer and the tuned malloc.
TUNINGS = {
    "plain-layout": [],
    "channels-last": ["--channels-last"],
    "compile": ["--channels-last", "--compile=default"],
    "reduce-overhead": ["--channels-last", "--compile=reduce-overhead"],  # CUDA graphs
}

NOTABLE = re.compile(r"^warning: |^Fast paths: |CUDA graph|not fit on the GPU|skipping cudagraphs")


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Contestant:
    program: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    # What its logs said of how the timed work ran, each line once.
    notes: dict[str, None] = field(default_factory=dict)

    def measure(self, contest: Contest, config: Config) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.yaml").write_text(json.dumps(config))
            if contest.work == "launch":
                return self.time_first_step(folder)
            if contest.work == "run":
                return self.time_run(folder)
            return self.time_batches(contest, config, folder)

    def time_batches(self, contest: Contest, config: Config, folder: str) -> Result:
        output = self.call(
            "bench", contest.work, "--folder", folder, "--images", str(contest.images)
        )
        result: Result = json.loads(output)
        return result

    def call(self, *arguments: str) -> str:
        command = [*self.program, *arguments]
        done = subprocess.run(
            command, env=os.environ | self.variables, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise Failure(f"{' '.join(command)} failed:\n{done.stderr[-4000:]}")
        self.take_notes(done.stderr)
        return done.stdout

    def take_notes(self, log: str) -> None:
        """Keeps the lines that tell of fast paths and graphs, and of any that fell back."""
        self.notes.update(dict.fromkeys(line for line in log.splitlines() if NOTABLE.search(line)))

    def time_run(self, folder: str) -> Result:
        start = time.perf_counter()
        self.call("--folder", folder)
        seconds = time.perf_counter() - start
        with Path(folder, "summary.csv").open() as summary:
            last = [*csv.DictReader(summary)][-1]
        rate = float(last.get("images_per_s") or last["train_images_per_s"])
        return {"seconds": seconds, "top1": float(last["eval_top1"]), "images_per_s": rate}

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
                    self.take_notes(log)
                    return {"seconds": seconds}
        raise Failure(f"{' '.join(command)} took no step:\n{log}")


class Trainer(Contestant):
    def time_batches(self, contest: Contest, config: Config, folder: str) -> Result:
        if contest.work == "predict":
            return self.time_predict(contest, config["data_loader"]["data_path"], folder)
        return super().time_batches(contest, config, folder)

    def time_predict(self, contest: Contest, files: str, folder: str) -> Result:
        """Times the real command from the last line of one batch to that of a later one.

        The loader is as far ahead at the span's end as at its start, since spare files follow.
        So the span holds the decoding of as many images as it counts.
        """
        command = [*self.program, "predict", "--folder", folder, files]
        warm_up = warm_up_batches(contest.device) * contest.batch_size
        log = Path(folder, "stderr.txt")
        with (
            log.open("w") as stderr,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as process,
        ):
            times = []
            for _ in process.stdout or []:
                times.append(time.perf_counter())
                if len(times) == warm_up + contest.images:
                    memory = peak_memory_bytes(process.pid)
                    process.kill()
                    self.take_notes(log.read_text())
                    rate = contest.images / (times[-1] - times[warm_up - 1])
                    return {"images_per_s": rate, "peak_memory_bytes": memory}
        raise Failure(f"{' '.join(command)} stopped early:\n{log.read_text()[-4000:]}")


def peak_memory_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    if not found:
        raise Failure("predict ended within the timed span, so its lines came too late to time it")
    return 1024 * int(found[1])


def script(name: str, variables: dict[str, str] | None = None, *flags: str) -> Contestant:
    program = [sys.executable, str(Path(__file__).with_name(name)), *flags]
    return Contestant(program, variables or {})


def plain_peer(contest: Contest) -> Contestant:
    return script("video_peer.py" if contest.stage == "video" else "timm_peer.py")


def tuned_timm(tuning: str) -> Contestant:
    # conda's torch does not export SLEEF, without which torch.compile quietly writes scalar code.
    sleef = Path(sys.prefix, "lib", "libsleef.so")
    preload = {"LD_PRELOAD": str(sleef)} if tuning == "compile" and sleef.exists() else {}
    return script("timm_peer.py", KEEP_MEMORY | preload, "--fused", *TUNINGS[tuning])
