"""Runs the round trip on each adapter and on its bare library, interleaved, and prints the medians."""

import argparse
from operator import sub, truediv
from pathlib import Path
from statistics import median

from network import isolate
from peers import OPEN_MPI_4
from timing import MIB, describe_size, interleaved_runs, paired

SIZES = [8, MIB]


def commands_for(transport: str, build: Path) -> dict[str, list]:
    ucx = ["env", "UCX_NET_DEVICES=lo", f"UCX_TLS={'sm' if transport == 'shm' else 'tcp'}"]
    starts = {
        "ours on MPI": [*OPEN_MPI_4.start(transport, 2), build / "on_adapters", "mpi"],
        "Open MPI": [*OPEN_MPI_4.start(transport, 2), build / "on_mpi_openmpi4"],
        "ours on UCX": [*ucx, build / "on_adapters", "ucx"],
        "UCX": [*ucx, build / "on_ucx", "peer"],
        "UCX, deaths unreported": [*ucx, build / "on_ucx", "none"],
    }
    return {name: [*start, 100, *(f"round_trip:{size}" for size in SIZES)] for name, start in starts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    isolate()
    print("| Case | Library | Adapter, µs | Bare, µs | Ratio | More each way, µs |\n" + "| --- " * 6 + "|")
    for transport in ("shm", "tcp"):
        runs = interleaved_runs(commands_for(transport, options.build), options.repeats)
        for place, size in enumerate(SIZES):
            for library in ("Open MPI", "UCX", "UCX, deaths unreported"):
                ours = runs["ours on MPI" if library == "Open MPI" else "ours on UCX"][place]
                bare = runs[library][place]
                print(f"| {transport}, {describe_size(size)} | {library} | {median(ours):.4g} | {median(bare):.4g} "
                      f"| {paired(truediv, ours, bare):.2f} | {paired(sub, ours, bare) / 2:.2f} |", flush=True)


if __name__ == "__main__":
    main()
