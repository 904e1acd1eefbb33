"""What the tests of recording and profiling share: real runs of the planted jobs, and the rankmesh command."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS / "launchers"))
from harness import CLEAN, DEADLINE, PROBE, RANKMESH, Case, skip_all, wait_until  # noqa: F401

GOLDEN = TESTS / "profile" / "version1"
MILLISECOND = 1000
SCRATCH = tempfile.TemporaryDirectory()


def run(command, **variables):
    environment = {**CLEAN, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run([str(word) for word in command], env=environment, cwd=SCRATCH.name, capture_output=True,
                          encoding="utf-8", errors="replace", timeout=DEADLINE, check=False)


def recorded(job, ranks, how="auto"):
    """The folder of a job's traces. Each job runs once, so tests leave it as it is."""
    folder = Path(SCRATCH.name) / f"{job}-{ranks}-{how}"
    if not folder.exists():
        result = run([PROBE, job, ranks, how], RANKMESH_TRACE=folder)
        assert result.returncode == 0, result.stderr
    return folder


def trace_of(folder, rank):
    return json.loads((folder / f"rank-{rank}.json").read_text(encoding="utf-8"))


def events(folder, rank, **wanted):
    return [event for event in trace_of(folder, rank)["traceEvents"] if wanted.items() <= event.items()]


def site(label):
    """Of the call that has this label in planted.cpp."""
    lines = (TESTS / "trace" / "planted.cpp").read_text(encoding="utf-8").splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// site: {label}"))
    return f"planted.cpp:{number}"


def column(rows, key):
    return [row[key] for row in rows]


class QueryCase(Case):
    def envelope(self, folder, kind, *options):
        result = run([RANKMESH, "query", folder, "--data-type", kind, *options])
        envelope = json.loads(result.stdout)
        self.assertEqual(list(envelope), ["status", "info", "data"])
        self.assertEqual(result.returncode != 0, envelope["status"] == 1, result.stderr)
        return envelope

    def query(self, folder, kind, *options, warning=None):
        """The data of a query that succeeds, with the warning if one is given."""
        envelope = self.envelope(folder, kind, *options)
        self.assertEqual(envelope["status"], 2 if warning else 0, envelope["info"])
        if warning:
            self.assertRegex(envelope["info"], warning)
        return envelope["data"]

    def refused(self, pattern, folder, kind, *options):
        envelope = self.envelope(folder, kind, *options)
        self.assertEqual((envelope["status"], envelope["data"]), (1, None), envelope["info"])
        self.assertRegex(envelope["info"], pattern)

    def report(self, folder):
        """The findings that the command prints, and the page."""
        page = self.folder() / "report.html"
        result = run([RANKMESH, "report", folder, "-o", page])
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout.splitlines(), page

    def assert_has(self, row, **wanted):
        self.assertEqual({key: row[key] for key in wanted}, wanted)
