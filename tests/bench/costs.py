"""Measures start-up beside mpirun, memory for each rank, allocations, and compile time beside plain Asio."""

import argparse
import statistics
import time
from pathlib import Path

from network import isolate
from peers import OPEN_MPI_4
from timing import figures_of

ROOT = Path(__file__).resolve().parents[2]


def seconds(commands: dict[str, list], repeats: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            start = time.perf_counter()
            figures_of(command)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the benchmark programs")
    build = parser.parse_args().build
    isolate()
    costs = build / "costs"

    starts = seconds({"mpirun": [*OPEN_MPI_4.start("shm", 4), build / "on_mpi_openmpi4", 0, "barrier:0"],
                      "run_on_local_network": [costs, "start", 4],
                      "rankmesh run": [build / "../../examples/cli/rankmesh", "run", "-n", 4, costs, "join"]}, 9)
    for name, taken in starts.items():
        print(f"4 ranks start, meet and exit under {name}: {1000 * taken:.1f} ms, {taken / starts['mpirun']:.3f}")

    for transport in ("shm", "tcp"):
        for ranks in (2, 16, 64):
            idle, busy = figures_of([costs, "memory", ranks, transport])
            print(f"{transport}, {ranks} ranks: {idle:.1f} MiB a rank at the start, {busy:.1f} MiB after traffic")
        trips, reductions = figures_of([costs, "allocations", 2, transport])
        print(f"{transport}: {trips:g} allocations in 1000 round trips, {reductions:g} in 1000 allreduces", flush=True)

    for level in ("-O0", "-O2"):
        compiler = ["g++", "-std=c++20", level, f"-I{ROOT}/include", "-c", "-o", "/dev/null"]
        hello = ROOT / "examples/hello.cpp"
        taken = seconds({"an Asio timer": [*compiler, ROOT / "tests/bench/asio_timer.cpp"],
                         "communicator.hpp alone": [*compiler, ROOT / "tests/bench/communicator_alone.cpp"],
                         "hello, compiled engine": [*compiler, "-DRANKMESH_SEPARATE_COMPILATION", hello],
                         "hello, header-only": [*compiler, hello]}, 3)
        for name, time_taken in taken.items():
            ratio = time_taken / taken["an Asio timer"]
            print(f"compiling {name} at {level}: {time_taken:.1f} s, {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
