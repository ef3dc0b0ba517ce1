"""Runs timm with its defaults, timm at its best and trainer alternately, and prints the ratios."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from contestants import TIMM, VIDEO_PEER, Contestant, Failure, Result, tuned_timms
from contests import Config, Contest, contests

Results = dict[str, list[Result]]
BEST = "timm at its best"


def link_splits(images: Path, scratch: Path, copies: int) -> Path:
    """Any image folder will do: a missing split is stood in for by the other, or by the folder."""
    splits = [images / name for name in ("train", "val", "valid", "validation")]
    found = [split for split in splits if split.is_dir()] or [images]
    data = scratch / f"data-{copies}"
    if not data.exists():
        (data / "train").mkdir(parents=True)
        for copy in range(copies):
            (data / "train" / str(copy)).symlink_to(found[0].resolve())
        (data / "val").symlink_to(found[-1].resolve())
    return data


def fastest_timm(contest: Contest, config: Config, with_compile: bool) -> Contestant:
    rates = []
    for candidate in tuned_timms(with_compile):
        try:
            rates.append((candidate.measure(contest, config)[contest.figure], candidate))
            print(f"{contest.title}: timm {candidate.name}: {rates[-1][0]:.1f}", file=sys.stderr)
        except Failure as failure:
            print(f"Left out: {failure}", file=sys.stderr)
    return max(rates, key=lambda entry: entry[0])[1]


def spread(values: list[float], digits: int) -> str:
    middle = f"{statistics.median(values):.{digits}f}"
    if len(values) == 1:
        return middle
    return f"{middle} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def ratios(results: Results, figure: str, peer: str) -> list[float]:
    """How many times as fast trainer was, round by round; for memory, how many times as large."""
    pairs = zip(results["trainer"], results[peer], strict=True)
    power = -1 if figure == "seconds" else 1
    return [(ours[figure] / theirs[figure]) ** power for ours, theirs in pairs]


def print_row(title: str, results: Results, figure: str, unit: str = "", scale: float = 1) -> None:
    cells = [title, unit or figure]
    for name in ("timm", BEST, "trainer"):
        values = [scale * run[figure] for run in results.get(name, [])]
        cells.append(
            spread(values, 2 if values[0] < 10 else int(values[0] < 100)) if values else ""
        )
    for peer in ("timm", BEST):
        compared = peer in results and figure != "top1" and "%" not in unit
        cells.append(spread(ratios(results, figure, peer), 2) if compared else "")
    print(f"| {' | '.join(cells)} |", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__)
    parser.add_argument("images", type=Path, help="holds train/ and val/, or class folders")
    parser.add_argument("--trainer", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", default="step,loader,launch", help="of those, run and video")
    parser.add_argument("--match", default="", help="only the contests whose title has this text")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda uses AMP")
    parser.add_argument("--no-compile", action="store_true", help="do not try torch.compile")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=2, help="of the whole run")
    arguments = parser.parse_args()
    if not set(arguments.only.split(",")) <= {contest.stage for contest in contests("cpu")}:
        parser.error("--only takes step, loader, launch, run and video")
    if not arguments.images.is_dir():
        parser.error(f"there is no folder {arguments.images}")
    return arguments


def hold(contest: Contest, arguments: argparse.Namespace, data: Path) -> tuple[str, Results]:
    def config(seed: int) -> Config:
        return contest.config(data, arguments.device, arguments.epochs, seed)

    title = contest.title
    field = {
        "timm": Contestant("timm", VIDEO_PEER if contest.stage == "video" else TIMM),
        "trainer": Contestant("trainer", [arguments.trainer]),
    }
    if contest.stage == "step":
        field[BEST] = fastest_timm(contest, config(0), not arguments.no_compile)
        title += f" (best: `{field[BEST].name}`)"
    results: Results = {name: [] for name in field}
    names = list(field)
    for seed in range(arguments.rounds):
        first = seed % len(names)  # rotates, so that drift favours nobody
        for name in names[first:] + names[:first]:
            results[name].append(field[name].measure(contest, config(seed)))
            print(f"{contest.title}: {name}: {results[name][-1]}", file=sys.stderr)
    return title, results


def main() -> None:
    arguments = parse_arguments()
    chosen = [
        contest
        for contest in contests(arguments.device)
        if contest.stage in arguments.only.split(",") and arguments.match in contest.title
    ]
    peak = Contestant("timm", TIMM).ask("bench", "gemm", "--device", arguments.device)["flops"]
    print(f"Matrix products peak at {peak / 1e9:.0f} GFLOP/s.\n")
    print(f"| Work | Figure | timm | {BEST} | trainer | Against timm | Against its best |")
    print("|---" * 7 + "|", flush=True)
    against_best = []
    with tempfile.TemporaryDirectory() as scratch:
        for contest in chosen:
            # A GPU's batch may be larger than a small folder.
            copies = 8 if arguments.device == "cuda" and contest.stage == "step" else 1
            data = link_splits(arguments.images, Path(scratch), copies)
            title, results = hold(contest, arguments, data)
            print_row(title, results, contest.figure)
            if contest.stage == "run":
                print_row("", results, "top1")
            if contest.stage == "step":
                # Two operations for each MAC, once forwards and twice backwards.
                share = 100 * 6 * results["trainer"][0]["macs_per_image"] / peak
                print_row("", results, "images_per_s", "% of the peak", share)
                print_row("", results, "peak_memory_bytes", "peak MiB", 2**-20)
                against_best.append(statistics.median(ratios(results, contest.figure, BEST)))
    if len(against_best) > 1:
        mean = statistics.geometric_mean(against_best)
        print(f"\nGeometric mean of the steps against {BEST}: {mean:.2f}")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
