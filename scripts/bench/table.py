"""The Markdown table of results, printed row by row, and the geometric means below it."""

import statistics
from collections import defaultdict

from contestants import Result
from contests import Contest

Results = dict[str, list[Result]]
TRAINER, BEST, PLAIN = "trainer", "timm at its best", "plain timm"


def spread(values: list[float], digits: int) -> str:
    middle = f"{statistics.median(values):.{digits}f}"
    if len(values) == 1:
        return middle
    return f"{middle} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def ratios(results: Results, figure: str, peer: str) -> list[float]:
    """How many times as fast trainer was, round by round; for memory, how many times as large."""
    pairs = zip(results[TRAINER], results[peer], strict=True)
    power = -1 if figure == "seconds" else 1
    return [(ours[figure] / theirs[figure]) ** power for ours, theirs in pairs]


def print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_row(title: str, results: Results, figure: str, unit: str = "", scale: float = 1) -> None:
    cells = [title, unit or figure]
    for peer in (BEST, PLAIN):
        compared = peer in results and figure != "top1" and "%" not in unit
        cells.append(spread(ratios(results, figure, peer), 2) if compared else "")
    for name in (TRAINER, BEST, PLAIN):
        values = [scale * run[figure] for run in results.get(name, [])]
        cells.append(
            spread(values, 2 if values[0] < 10 else int(values[0] < 100)) if values else ""
        )
    print_cells(*cells)


class Table:
    def __init__(self, peak_flops: dict[str, float]) -> None:
        self.peak_flops = peak_flops
        self.against_best: dict[str, list[float]] = defaultdict(list)
        heads = ["Work", "Figure", f"Against {BEST}", f"Against {PLAIN}", TRAINER, BEST, PLAIN]
        print()
        print_cells(*heads)
        print_cells(*["---"] * len(heads))

    def add(self, contest: Contest, results: Results, tuning: str) -> None:
        title = contest.label + (f" (best: {tuning})" if tuning else "")
        print_row(title, results, contest.figure)
        if contest.stage == "epoch":
            print_row("", results, "seconds", "seconds in all")
        elif contest.work == "run":
            print_row("", results, "top1")
        if contest.work == "step":
            # Two operations for each MAC, once forwards and twice backwards.
            flops = 6 * results[TRAINER][0]["macs_per_image"]
            share = 100 * flops / self.peak_flops[contest.precision]
            print_row("", results, "images_per_s", "% of the peak", share)
        if contest.work in ("step", "predict"):
            print_row("", results, "peak_memory_bytes", "peak MiB", 2**-20)
            ratio = statistics.median(ratios(results, contest.figure, BEST))
            self.against_best[f"{contest.stage}, {contest.precision}"].append(ratio)

    def add_notes(self, contestant: str, notes: list[str]) -> None:
        """Under the row that they are about, so that no fallback is timed in silence."""
        for note in notes:
            print_cells("", f"{contestant}: {note}".replace("|", "\\|"), *[""] * 5)

    def print_means(self) -> None:
        groups = {name: values for name, values in self.against_best.items() if len(values) > 1}
        if groups:
            print(f"\nGeometric means against {BEST}:\n")
        for name, values in groups.items():
            mean = statistics.geometric_mean(values)
            print(
                f"- {name}: {mean:.2f} over {len(values)}, of which the least is {min(values):.2f}"
            )
