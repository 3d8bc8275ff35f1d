"""Rows of the Markdown table of results."""

from benchmarks.speed.timing import ProcessCost

_TIME_UNITS = (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def print_header() -> None:
    _print_row("work", "ours", "baseline", "its cost", "ratio")
    _print_row(*["---"] * 5)


def print_speedup(work: str, seconds: float, baseline: str, baseline_seconds: float) -> None:
    """Print a row whose baseline is another implementation of the same work."""
    ratio = f"{baseline_seconds / seconds:.1f}x as fast"
    _print_row(work, _format_time(seconds), baseline, _format_time(baseline_seconds), ratio)


def print_overhead(work: str, seconds: float, baseline: str, baseline_seconds: float) -> None:
    """Print a row whose baseline is a lower bound."""
    ratio = f"{seconds / baseline_seconds:.2f}x the time"
    _print_row(work, _format_time(seconds), baseline, _format_time(baseline_seconds), ratio)


def print_memory(work: str, cost: ProcessCost, baseline: str, baseline_cost: ProcessCost) -> None:
    megabytes, baseline_megabytes = cost.peak_megabytes, baseline_cost.peak_megabytes
    ratio = f"{megabytes / baseline_megabytes:.2f}x the memory"
    _print_row(work, f"{megabytes:.0f} MB", baseline, f"{baseline_megabytes:.0f} MB", ratio)


def _format_time(seconds: float) -> str:
    unit, scale = next((pair for pair in _TIME_UNITS if seconds >= pair[1]), _TIME_UNITS[-1])
    return f"{seconds / scale:.3g} {unit}"


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
