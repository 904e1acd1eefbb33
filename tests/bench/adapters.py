"""Runs each adapter and its bare library in turn, and prints the medians."""

import argparse
from operator import truediv
from pathlib import Path
from statistics import geometric_mean, median

from network import WIRE, isolate
from peers import OPEN_MPI_5, start_rankmesh
from timing import KIB, MIB, describe_size, interleaved_runs, paired

SIZES = [8, KIB, 8 * KIB, 32 * KIB, 256 * KIB, MIB, 16 * MIB]
COLLECTIVES = ["broadcast", "allreduce", "reduce", "allgather", "alltoall"]
COLLECTIVE_SIZES = [8, 16 * KIB, MIB]
MILLISECONDS = 20


def ratios(ours: list, bare: list, cases: list[str], repeats: int) -> list[tuple[float, float]]:
    """For each case, the adapter's time and its ratio to the library's."""
    runs = interleaved_runs({"ours": [*ours, MILLISECONDS, *cases], "bare": [*bare, MILLISECONDS, *cases]}, repeats)
    return [(median(mine), paired(truediv, mine, theirs)) for mine, theirs in zip(runs["ours"], runs["bare"])]


def print_row(title: str, cells: list) -> None:
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def print_head(title: str, sizes: list[int]) -> None:
    print_row(title, [describe_size(size) for size in sizes])
    print_row("---", ["---"] * len(sizes))


def describe(figures: list[tuple[float, float]]) -> list[str]:
    return [f"{ratio:.2f} ({time:,.3g} µs)" if time < 1000 else f"{ratio:.2f} ({time / 1000:.1f} ms)"
            for time, ratio in figures]


def time_round_trips(build: Path, repeats: int, part: str) -> None:
    ours, over_mpi = ([build / name, "launched"] for name in ("on_adapters", "on_mpi_adapter"))
    on_mpi = build / "on_mpi_openmpi5"
    pairs = {"tls, to OpenSSL": ([*start_rankmesh("tls", 2), *ours], [build / "on_openssl"])}
    for link, title, transport in (("hosts", "auto between hosts", "auto"), ("shm", "mpi within a host", "mpi")):
        mpirun = OPEN_MPI_5.start(link, 2)
        pairs[f"{title}, to Open MPI 5"] = ([*mpirun, "env", f"RANKMESH_TRANSPORT={transport}", *over_mpi], [*mpirun, on_mpi])
    for link, title, layer, place in (("hosts", "auto between hosts", "tcp", "hosts"),
                                      ("ucx", "ucx within a host", "sm", "here")):
        ucx = ["env", f"UCX_NET_DEVICES={WIRE if link == 'hosts' else 'lo'}", f"UCX_TLS={layer}"]
        pairs[f"{title}, to UCX"] = ([*ucx, *start_rankmesh(link, 2), *ours], [*ucx, build / "on_ucx", place])
    print_head("Round trip", SIZES)
    for title, (adapter, bare) in pairs.items():
        if part in title:
            print_row(title, describe(ratios(adapter, bare, [f"round_trip:{size}" for size in SIZES], repeats)))


def time_collectives(build: Path, repeats: int) -> None:
    mpirun = OPEN_MPI_5.start("hosts", 8)
    cases = [f"{kind}:{size}" for kind in COLLECTIVES for size in COLLECTIVE_SIZES]
    ours = [*mpirun, build / "on_mpi_adapter", "launched"]
    figures = ratios(ours, [*mpirun, build / "on_mpi_openmpi5"], cases, repeats)
    print_head("Two hosts of 4 ranks, to Open MPI 5", COLLECTIVE_SIZES)
    for index, kind in enumerate(COLLECTIVES):
        print_row(kind, describe(figures[index * len(COLLECTIVE_SIZES):][:len(COLLECTIVE_SIZES)]))
    print(f"\nGeometric mean: {geometric_mean(ratio for _, ratio in figures):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("part", nargs="?", default="", help='"collectives", or a part of the title of a round trip')
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    isolate()
    if options.part != "collectives":
        time_round_trips(options.build, options.repeats, options.part)
        print()
    if options.part in ("", "collectives"):
        time_collectives(options.build, options.repeats)


if __name__ == "__main__":
    main()
