"""What the benchmarks' scripts share: running programs in turn, and comparing their figures."""

import statistics
import subprocess
from collections.abc import Hashable, Mapping, Sequence

KIB = 1024
MIB = 1024 * KIB
DEADLINE_SECONDS = 300


def describe_size(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB" if size >= KIB else f"{size} B"


def figures_of(command: list) -> list[float]:
    """The numbers that a program prints. It fails if any of its results was wrong."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as job:
        try:
            output, _ = job.communicate(timeout=DEADLINE_SECONDS)
        finally:
            job.terminate()  # a launcher that is killed outright leaves its ranks running
    if job.returncode != 0:
        raise subprocess.CalledProcessError(job.returncode, job.args)
    return [float(word) for word in output.split()]


def interleaved_runs(commands: Mapping[Hashable, list], repeats: int) -> dict:
    """For each command, and each number that it prints, that number in every round."""
    runs: dict = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            runs[name].append(figures_of(command))
    return {name: list(zip(*rows)) for name, rows in runs.items()}


def paired(combine, ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The median over the rounds. A virtual machine changes speed for seconds at a time, which neighbours share."""
    return statistics.median(map(combine, ours, theirs))


def interleaved_medians(commands: Mapping[Hashable, list], repeats: int) -> dict:
    """For commands that print one number."""
    return {name: statistics.median(runs[0]) for name, runs in interleaved_runs(commands, repeats).items()}
