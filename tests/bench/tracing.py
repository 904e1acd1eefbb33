"""Measures what recording costs and how fast traces are read. Runs of the two sides of each figure alternate."""

import argparse
import gzip
import math
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

EVENTS = 1_000_000


def numbers(command, trace=None):
    if trace:
        shutil.rmtree(trace, ignore_errors=True)
    environment = {**os.environ, "RANKMESH_TRACE": str(trace or "")}
    output = subprocess.run(command, env=environment, check=True, capture_output=True, text=True, timeout=120).stdout
    return [float(word) for word in output.split()]


def medians(repeats, *sides):
    """For each side, the median of each number that it gives."""
    runs = [[side() for side in sides] for _ in range(repeats)]
    return [[statistics.median(column) for column in zip(*results)] for results in zip(*runs)]


def time_and_memory(command):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def round_trip(program, milliseconds=50):
    return [program, "shm", "2", str(milliseconds), "round_trip:8"]


def measure_off(bench, _scratch, repeats):
    def pair():
        names = random.sample(["on_rankmesh_header_only", "on_rankmesh_unhooked"], 2)
        return [time for _, time in sorted((name, numbers(round_trip(bench / name, 5))[0]) for name in names)]

    pairs = [pair() for _ in range(200 * repeats)]
    hooked, bare = (statistics.median(side) for side in zip(*pairs))
    ratios = sorted(first / second for first, second in pairs)
    # The true median lies within the square root of their number from the middle, 19 times in 20.
    low, ratio, high = (ratios[len(ratios) // 2 + side * math.isqrt(len(ratios))] for side in (-1, 0, 1))
    print(f"8-byte round trip, not recording: {hooked:.3f} us; without the hook {bare:.3f} us; "
          f"median ratio of pairs {ratio:.3f}, between {low:.3f} and {high:.3f}")


def measure_on(bench, scratch, repeats):
    for kind in ("regions", "messages"):
        command = [bench / "recording", kind, str(EVENTS)]
        off, on = medians(repeats, lambda: numbers(command), lambda: numbers(command, scratch / "on"))
        size = (scratch / "on" / "rank-0.json").stat().st_size / EVENTS
        wall, program, kernel, memory = (more - less for more, less in zip(on, off))
        print(f"{kind}: {wall:.0f} ns an event on the wall, {program:.0f} ns in the program and {kernel:.0f} ns in the "
              f"kernel; {size:.0f} bytes an event; {memory / 1024:.1f} MiB more memory")
    command = round_trip(bench / "on_rankmesh")
    (off,), (on,) = medians(repeats, lambda: numbers(command), lambda: numbers(command, scratch / "on"))
    print(f"8-byte round trip, recording: {on:.3f} us against {off:.3f} us, "
          f"{(on - off) * 250:.0f} ns for each of 4 events")


def write_pytorch_trace(path):
    """An operator, its launch and its kernel, over and over, laid out as the profiler does."""
    entry = ('  {{\n    "ph": "X", "cat": "{}", "name": "{}", "pid": 0, "tid": 7,\n    "ts": {:.3f}, "dur": 8.125,\n'
             '    "args": {{\n      "External id": {id}, "correlation": {id}, {}\n    }}\n  }},\n')
    kinds = [("cpu_op", "aten::addmm", '"Input Dims": [[512], [64, 13], [13, 512]], "Input type": ["float", "float"]'),
             ("cuda_runtime", "cudaLaunchKernel", '"cbid": 211'),
             ("kernel", "volta_sgemm_128x32_tn", '"device": 0, "stream": 7, "grid": [8, 1, 1], "block": [640, 1, 1]')]
    with path.open("w") as file:
        file.write('{"distributedInfo": {"rank": 0}, "traceEvents": [\n')
        for index in range(100_000):
            for category, name, more in kinds:
                file.write(entry.format(category, name, 1.2e12 + 20 * index, more, id=index))
        file.write('{"ph": "M"}]}')


def measure_reading(bench, scratch, repeats):
    numbers(round_trip(bench / "on_rankmesh", 100), scratch / "messages")
    numbers([bench / "recording", "regions", str(EVENTS)], scratch / "regions")
    for name in ("PyTorch", "PyTorch, gzipped"):
        (scratch / name).mkdir()
    write_pytorch_trace(scratch / "PyTorch" / "a.json")
    with gzip.open(scratch / "PyTorch, gzipped" / "a.json.gz", "wb", 1) as packed:
        with open(scratch / "PyTorch" / "a.json", "rb") as plain:
            shutil.copyfileobj(plain, packed)
    command = bench.parents[1] / "examples" / "cli" / "rankmesh"
    for name in ("messages", "regions", "PyTorch", "PyTorch, gzipped"):
        files = list((scratch / name.split(",")[0]).iterdir())
        size = sum(file.stat().st_size for file in files)
        (seconds, memory), (bare,) = medians(
            min(repeats, 3), lambda: time_and_memory([command, "query", scratch / name, "--data-type", "9"]),
            lambda: [sum(time_and_memory([bench / "bare_json", file])[0] for file in files)])
        print(f"{name}, {size / 1e6:.0f} MB: {size / 1e6 / seconds:.0f} MB/s, {seconds / bare:.2f} times the bare "
              f"parser's time, in {memory / size:.2f} of the size")


def main():
    parts = {"off": measure_off, "on": measure_on, "reading": measure_reading}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [arguments.part] if arguments.part else parts:
            parts[name](arguments.bench.resolve(), Path(scratch), arguments.repeats)


if __name__ == "__main__":
    main()
