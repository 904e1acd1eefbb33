"""Runs the same cases on rankmesh, four MPIs and Gloo, interleaved, and prints medians and ratios to the fastest."""

import argparse
import statistics
from collections import defaultdict
from operator import truediv
from pathlib import Path

from network import isolate
from peers import MPICH_5, MPIS, mpis_for, start_rankmesh
from plot import draw
from sweep_cases import Case, batches
from timing import interleaved_runs, paired

PEERS = [*(mpi.name for mpi in MPIS), "Gloo"]
FLOORS = ["ring", "memcpy"]
NOT_IN_GLOO = ["recv_any", "plain_requests", "split", "scan", "reduce_scatter"]
NOTABLE_RATIO = 1.1

Times = dict[str, tuple[float, ...]]  # of each program, in every round


def programs_for(cases: list[Case], build: Path) -> dict[str, tuple[list, list[Case]]]:
    """How each program starts, and which of the cases it has. They have one link and one number of ranks."""
    link, ranks = cases[0].link, cases[0].ranks
    basic = [case for case in cases if (case.group, case.way) == ("world", "awaited")]
    programs = {"rankmesh": ([*start_rankmesh(link, ranks), build / "on_rankmesh", "launched"], cases)}
    for mpi in mpis_for(link, ranks):
        # Over UCX's TCP, a receive from any source now and then never returns in MPICH 5.0.2.
        some = [case for case in cases if not (mpi is MPICH_5 and link != "shm" and case.kind == "recv_any")]
        programs[mpi.name] = ([*mpi.start(link, ranks), build / f"on_mpi{mpi.suffix}"], some)
    if link == "tcp":
        programs["Gloo"] = ([build / "on_gloo", ranks], [case for case in basic if case.kind not in NOT_IN_GLOO])
    if link == "shm":
        for floor in FLOORS:
            programs[floor] = ([build / "floors", floor], [case for case in basic if case.kind == "round_trip"])
    return {name: (start, some) for name, (start, some) in programs.items() if some}


def measure(cases: list[Case], options: argparse.Namespace) -> dict[Case, Times]:
    programs = programs_for(cases, options.build)
    # A launch's first case meets ranks that have not yet settled on their cores, so it runs twice and counts once.
    commands = {name: [*start, options.milliseconds, *(case.argument() for case in [some[0], *some])]
                for name, (start, some) in programs.items()}
    times = {case: {} for case in cases}
    for name, figures in interleaved_runs(commands, options.repeats).items():
        for case, rounds in zip(programs[name][1], figures[1:], strict=True):
            times[case][name] = rounds
    return times


def ratio_to_fastest(times: Times) -> float:
    return max(paired(truediv, times["rankmesh"], times[peer]) for peer in PEERS if peer in times)


def describe_time(time: float) -> str:
    return f"{time:,.0f}" if time >= 100 else f"{time:.3g}"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def summarize(ratios: dict[Case, float]) -> None:
    """A table of geometric means, with a column for each link, and then the slow cases."""
    rows = defaultdict(list)
    for label_of in (lambda _: "all", lambda case: f"{case.ranks} ranks", lambda case: case.group,
                     lambda case: case.way.replace("_", " ")):
        for case in ratios:
            rows[label_of(case)].append(case)

    def mean(cases: list[Case]) -> str:
        return f"{statistics.geometric_mean(ratios[case] for case in cases):.2f} ({len(cases)})" if cases else ""

    links = list(dict.fromkeys(case.link for case in ratios))
    print()
    print_heading("Geometric mean of the ratios (cases)", *links, "all")
    for label, cases in rows.items():
        print_row(label, *(mean([case for case in cases if case.link == link]) for link in links), mean(cases))

    slow = sorted((case for case in ratios if ratios[case] > NOTABLE_RATIO), key=ratios.get, reverse=True)
    print(f"\nOf {len(ratios)} ratios, {sum(ratio < 1 for ratio in ratios.values())} are below 1 "
          f"and {len(slow)} are above {NOTABLE_RATIO}.\n")
    for case in slow:
        print(f"- {ratios[case]:.2f}: {case}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("only", nargs="*", help="runs only the cases whose names contain all of these")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--milliseconds", type=float, default=5, help="the least time of one measurement")
    parser.add_argument("--plot", type=Path, help="writes the ratios to this SVG file")
    parser.add_argument("--list", action="store_true", help="prints the cases' names, and runs nothing")
    options = parser.parse_intermixed_args()
    chosen = batches(options.only)
    if not chosen:
        parser.error(f"no case has such a name; they are like: {batches([])[0][0]}")
    if options.list:
        print(*(f"{str(case):<66}{case.argument()}" for cases in chosen for case in cases), sep="\n")
        return

    isolate()
    columns = ["rankmesh", *PEERS, *FLOORS]
    print_heading("Case", *columns, "Ratio")
    ratios = {}
    for cases in chosen:
        for case, times in measure(cases, options).items():
            ratios[case] = ratio_to_fastest(times)
            cells = [describe_time(statistics.median(times[name])) if name in times else "" for name in columns]
            print_row(case, *cells, f"{ratios[case]:.2f}")
    summarize(ratios)
    if options.plot:
        options.plot.write_text(draw(ratios))


if __name__ == "__main__":
    main()
