"""Runs trainer, timm at its best and plain timm alternately, and prints the ratios."""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

from contestants import (
    KEEP_MEMORY,
    TUNINGS,
    Contestant,
    Failure,
    Trainer,
    plain_peer,
    script,
    tuned_timm,
)
from contests import STAGES, Config, Contest, contests
from inputs import link_data, save_weights
from processor import LIMITS, Processor, this_processor
from table import BEST, PLAIN, TRAINER, Results, Table


def tuning_rule(text: str) -> tuple[re.Pattern[str], str]:
    pattern, _, name = text.rpartition("=")
    if name not in TUNINGS:
        raise argparse.ArgumentTypeError(f"the tunings are {', '.join(TUNINGS)}")
    try:
        return re.compile(pattern), name
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{pattern}: {error}") from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__)
    add = parser.add_argument
    add("images", type=Path, help="holds train/ and val/, or class folders")
    add("--trainer", required=True, help=argparse.SUPPRESS)
    add("--only", default="step,predict,loader,launch", help=f"some of {', '.join(STAGES)}")
    add("--match", default="", help="only the contests whose title has this text; a|b takes both")
    add("--device", choices=["cpu", "cuda"], default="cpu", help="cuda uses AMP in float16")
    add(
        "--precision",
        choices=["float32", "bfloat16"],
        help="by default each that the processor has; epoch and finetune take the fastest",
    )
    add("--isa", choices=LIMITS, help="hold both sides to this instruction set")
    add("--best-only", action="store_true", help="leave out plain timm where its best runs")
    add(
        "--tuning",
        type=tuning_rule,
        action="append",
        default=[],
        metavar="[REGEX=]NAME",
        help=f"take this as timm's best instead of searching: {', '.join(TUNINGS)}. With a "
        "pattern, only in the rows that it matches; of several, the last that applies wins",
    )
    add("--no-compile", action="store_true", help="do not try torch.compile in the search")
    add("--rounds", type=int, default=3)
    add("--epochs", type=int, default=2, help="of run, epoch and finetune")
    arguments = parser.parse_args()

    on_gpu = arguments.device == "cuda"
    arguments.only = arguments.only.split(",")
    if not set(arguments.only) <= set(STAGES):
        parser.error(f"--only takes {', '.join(STAGES)}")
    if not arguments.images.is_dir():
        parser.error(f"there is no folder {arguments.images}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if on_gpu and (arguments.precision or arguments.isa):
        parser.error("--precision and --isa are for --device cpu")
    return arguments


def choose_contests(arguments: argparse.Namespace, processor: Processor) -> list[Contest]:
    if processor.held_to and LIMITS[processor.held_to][0] not in processor.flags:
        raise Failure(f"{processor.name} has no {processor.isa}")
    precisions = ["float16"] if arguments.device == "cuda" else processor.precisions
    if arguments.precision:
        if arguments.precision not in precisions:
            raise Failure(f"There are no {arguments.precision} instructions on {processor}")
        precisions = [arguments.precision]
    chosen = [
        contest
        for contest in contests(arguments.device, precisions)
        if contest.stage in arguments.only
        and any(text in contest.title for text in arguments.match.split("|"))
    ]
    if not chosen:
        raise Failure(f"No title in {','.join(arguments.only)} has '{arguments.match}'")
    return chosen


def set_variables(processor: Processor) -> None:
    if processor.held_to:
        os.environ.update(LIMITS[processor.held_to][1])
    # Compiling takes minutes, so later runs reuse its code, which is for one width of vector.
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("TRAINER_CACHE") or caches / "trainer")
    width = "AVX2" if processor.isa == "AVX2" else "AVX-512"
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache / f"inductor-{width}"))


def measure_peaks(chosen: list[Contest], device: str) -> dict[str, float]:
    precisions = dict.fromkeys(contest.precision for contest in chosen if contest.work == "step")
    if not precisions:
        return {}
    peaks = json.loads(script("peak.py", KEEP_MEMORY).call(device, *precisions))
    for precision, (flops, operation) in peaks.items():
        print(f"The peak in {precision} is {flops / 1e9:.0f} GFLOP/s, in {operation}.")
    return {precision: flops for precision, (flops, _) in peaks.items()}


def best_tuning(contest: Contest, config: Config, arguments: argparse.Namespace) -> str:
    named: list[str] = [name for pattern, name in arguments.tuning if pattern.search(contest.label)]
    if named:
        return named[-1]
    skipped = set() if contest.on_gpu else {"reduce-overhead"}
    # A trial does not see the time that a whole run would spend compiling.
    if arguments.no_compile or contest.figure == "seconds":
        skipped = {"compile", "reduce-overhead"}
    trial, rates = contest.trial(), {}
    for name in (name for name in TUNINGS if name not in skipped):
        try:
            rates[name] = tuned_timm(name).measure(trial, config)[trial.figure]
            print(f"{contest.label}: timm, {name}: {rates[name]:.1f}", file=sys.stderr)
        except Failure as failure:
            print(f"Left out: {failure}", file=sys.stderr)
    if not rates:
        raise Failure(f"{contest.label}: timm failed with every tuning")
    return max(rates, key=rates.__getitem__)


def hold(contest: Contest, arguments: argparse.Namespace, scratch: Path, table: Table) -> None:
    data = link_data(contest, arguments.images, scratch)

    def config(seed: int) -> Config:
        return contest.config(data, scratch, arguments.epochs, seed)

    field: dict[str, Contestant] = {}
    if not (contest.tunes_timm and arguments.best_only):
        field[PLAIN] = plain_peer(contest)
    field[TRAINER] = Trainer([arguments.trainer])
    tuning = best_tuning(contest, config(0), arguments) if contest.tunes_timm else ""
    if tuning:
        field[BEST] = tuned_timm(tuning)
    results: Results = {name: [] for name in field}
    names = list(field)
    for seed in range(arguments.rounds):
        first = seed % len(names)  # rotates, so that drift favours nobody
        for name in names[first:] + names[:first]:
            results[name].append(field[name].measure(contest, config(seed)))
            print(f"{contest.label}: {name}: {results[name][-1]}", file=sys.stderr)
    table.add(contest, results, tuning)
    for name, contestant in field.items():
        table.add_notes(name, list(contestant.notes))


def main() -> None:
    arguments = parse_arguments()
    processor = this_processor(held_to=arguments.isa)
    chosen = choose_contests(arguments, processor)
    set_variables(processor)
    print(f"Processor: {processor}.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        save_weights(chosen, Path(scratch))
        table = Table(measure_peaks(chosen, arguments.device))
        for contest in chosen:
            hold(contest, arguments, Path(scratch), table)
    table.print_means()


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
