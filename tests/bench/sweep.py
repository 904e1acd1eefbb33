"""Runs the same cases on rankmesh, Open MPI, MPICH and Gloo, interleaved, and prints medians and their ratios.

Open MPI first tries each of the settings below on every case that it could help, and runs each case with the best.
Those choices are kept in the build folder.
"""

import argparse
import json
import statistics
from collections import defaultdict
from dataclasses import dataclass
from operator import truediv
from pathlib import Path

from plot import draw
from timing import KIB, MIB, describe_size, figures_of, interleaved_runs, mca, mpirun, paired

SIZES = [8, 480, 16 * KIB, 512 * KIB, 16 * MIB, 64 * MIB]
PAIR_KINDS = ["round_trip", "message_rate"]
COLLECTIVES = ["broadcast", "allreduce", "allreduce_in_place", "allgather", "alltoall"]
# The algorithms of coll tuned that suit any number of ranks. A setting takes one column.
ALGORITHMS = {"barrier": [1, 3, 4, 6], "bcast": [1, 3, 6, 8], "allreduce": [1, 3, 5, 6], "allgather": [1, 2, 4],
              "alltoall": [1, 2, 3]}


Times = dict[str, tuple[float, ...]]  # of each library, in every round


@dataclass(frozen=True)
class Case:
    transport: str
    ranks: int
    kind: str
    size: int

    def __str__(self) -> str:
        size = f", {describe_size(self.size)}" if self.size else ""
        return f"{self.transport}, {self.ranks} ranks, {self.kind.replace('_', ' ')}{size}"


def cases_of(transport: str, ranks: int) -> list[Case]:
    kinds = (PAIR_KINDS if ranks == 2 else []) + COLLECTIVES
    return [Case(transport, ranks, "barrier", 0), *(Case(transport, ranks, kind, size) for kind in kinds for size in SIZES)]


def arguments(cases: list[Case], milliseconds: float) -> list:
    return [milliseconds, *(f"{case.kind}:{case.size}" for case in cases)]


def open_mpi_settings(case: Case) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {"default": []}
    for column in range(0 if case.kind in PAIR_KINDS else 4):
        chosen = {f"coll_tuned_{name}_algorithm": numbers[column] for name, numbers in ALGORITHMS.items()
                  if column < len(numbers)}
        settings[f"algorithms {column + 1}"] = mca(coll_tuned_use_dynamic_rules=1, **chosen)
    if case.size >= 16 * KIB:
        name, words = (("no CMA", mca(btl_vader_single_copy_mechanism="none")) if case.transport == "shm" else
                       ("long eager", mca(btl_tcp_eager_limit=2 * MIB, btl_tcp_max_send_size=2 * MIB)))
        settings |= {f"{first}, {name}": others + words for first, others in settings.items()}
    if case.transport == "shm" and case.kind in ("barrier", "broadcast", "allreduce", "allreduce_in_place"):
        settings["coll sm"] = mca(coll_sm_priority=100)
    return settings


def open_mpi_command(cases: list[Case], setting: str, build: Path, milliseconds: float) -> list:
    first = cases[0]
    return [*mpirun(first.transport, first.ranks), *open_mpi_settings(first)[setting], build / "on_mpi_openmpi4",
            *arguments(cases, milliseconds)]


def best_settings(cases: list[Case], build: Path) -> dict[Case, str]:
    """The largest size is too slow to try everything on, and takes the setting of the one before."""
    path = build / "open_mpi_settings.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    tried_as = {case: Case(case.transport, case.ranks, case.kind, min(case.size, SIZES[-2])) for case in cases}
    untried = defaultdict(list)
    for case in dict.fromkeys(tried_as.values()):
        for setting in open_mpi_settings(case) if str(case) not in known else []:
            untried[setting].append(case)
    times = defaultdict(dict)
    for setting, some in untried.items():
        for case, time in zip(some, figures_of(open_mpi_command(some, setting, build, 5))):
            times[str(case)][setting] = time
    known |= {name: min(by_setting, key=by_setting.get) for name, by_setting in times.items()}
    path.write_text(json.dumps(known, indent=1))
    return {case: known[str(tried_as[case])] for case in cases}


def measure(cases: list[Case], build: Path, options: argparse.Namespace) -> dict[Case, Times]:
    """The cases have one transport and one number of ranks."""
    transport, ranks = cases[0].transport, cases[0].ranks
    runs = {("rankmesh", ""): (cases, [build / "on_rankmesh", transport, ranks])}
    if ranks == 2:
        over = [] if transport == "shm" else ["-genv", "MPIR_CVAR_NOLOCAL", 1, "-genv", "UCX_TLS", "tcp,self"]
        runs["MPICH", ""] = (cases, ["mpirun.mpich", "-iface", "lo", "-bind-to", "core", *over, "-n", 2, build / "on_mpi_mpich4"])
    if transport == "tcp":
        runs["Gloo", ""] = (cases, [build / "on_gloo", ranks])
    if transport == "shm" and (trips := [case for case in cases if case.kind == "round_trip"]):
        runs |= {(floor, ""): (trips, [build / "floors", floor]) for floor in ("ring", "memcpy")}
    commands = {key: [*start, *arguments(some, options.milliseconds)] for key, (some, start) in runs.items()}
    covered = {key: some for key, (some, _) in runs.items()}
    for case, setting in best_settings(cases, build).items():
        covered.setdefault(("Open MPI", setting), []).append(case)
    for key in [key for key in covered if key not in commands]:
        commands[key] = open_mpi_command(covered[key], key[1], build, options.milliseconds)
    times = {case: {} for case in cases}
    for key, figures in interleaved_runs(commands, options.repeats).items():
        for case, figure in zip(covered[key], figures, strict=True):
            times[case][key[0]] = figure
    return times


def ratio(times: Times, peers: tuple[str, ...] = ("Open MPI", "MPICH", "Gloo")) -> float:
    return max(paired(truediv, times["rankmesh"], times[peer]) for peer in peers if peer in times)


def describe_time(time: float) -> str:
    return f"{time:,.0f}" if time >= 100 else f"{time:.3g}"


def summarize(results: dict[Case, Times]) -> None:
    for transport in ("shm", "tcp"):
        if some := [times for case, times in results.items() if case.transport == transport]:
            means = [statistics.geometric_mean(ratios) for ratios in (map(ratio, some), [ratio(times, ("Open MPI",)) for times in some])]
            print(f"\n{transport}: the geometric mean of {len(some)} ratios is {means[0]:.2f}; against Open MPI alone, {means[1]:.2f}.")
    slow = [f"{case} ({ratio(times):.2f})" for case, times in results.items() if ratio(times) > 1.1]
    print(f"\nAbove 1.1: {'; '.join(slow) or 'none'}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("only", nargs="*", help="runs only the cases whose names contain all of these")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--milliseconds", type=float, default=10, help="the least time of one measurement")
    parser.add_argument("--plot", type=Path, help="writes the ratios to this SVG file")
    options = parser.parse_args()
    groups = [[case for case in cases_of(transport, ranks) if all(part in f"{case}," for part in options.only)]
              for transport in ("shm", "tcp") for ranks in (2, 4, 11)]
    if not any(groups):
        parser.error("no case has such a name; they are like: " + str(cases_of("shm", 2)[1]))
    columns = ["rankmesh", "Open MPI", "MPICH", "Gloo", "ring", "memcpy"]
    print(f"| Case | {' | '.join(columns)} | Ratio |\n" + "| --- " * 8 + "|")
    results = {}
    for cases in filter(None, groups):
        for case, times in measure(cases, options.build, options).items():
            results[case] = times
            cells = [describe_time(statistics.median(times[name])) if name in times else "" for name in columns]
            print(f"| {case} | {' | '.join(cells)} | {ratio(times):.2f} |", flush=True)
    summarize(results)
    if options.plot:
        options.plot.write_text(draw({case: ratio(times) for case, times in results.items()}, SIZES))


if __name__ == "__main__":
    main()
