"""The rankmesh command, as a script uses it: command.py RANKMESH JOBS_PROGRAM [CLASS...]"""

import gzip
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RANKMESH, JOBS = sys.argv[1:3]
TRACES = Path(__file__).resolve().parent / "stored" / "traces"
DEADLINE_SECONDS = 60


def unused_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class CommandCase(unittest.TestCase):
    def setUp(self):
        signal.alarm(2 * DEADLINE_SECONDS)
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *arguments, **variables):
        process = subprocess.Popen([RANKMESH, *map(str, arguments)], env={**os.environ, **variables}, cwd=self.folder,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0, given=None):
        """Gives the standard output, and keeps the standard error in `errors`."""
        output, self.errors = process.communicate(given, timeout=DEADLINE_SECONDS)
        self.assertEqual(process.returncode, status, self.errors)
        return output

    def command(self, *arguments, status=0, **variables):
        return self.finish(self.start(*arguments, **variables), status)

    def lines(self, *arguments, **variables):
        return sorted(self.command(*arguments, **variables).splitlines())


class Run(CommandCase):
    def test_a_job(self):
        self.assertEqual(self.lines("run", "-n", 3, JOBS, "print_the_sum"), ["6"] * 3)
        self.assertEqual(self.lines("run", "--nproc-per-node", 2, "--prefix", "--transport", "tcp", JOBS,
                                    "print_the_sum"), ["[0] 3", "[1] 3"])

    def test_the_variables_of_a_rank(self):
        script = "echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $RANKMESH_TRANSPORT ${RANKMESH_TOKEN:+token}"
        self.assertEqual(self.lines("run", "-n", 2, "--transport", "shm", "sh", "-c", script),
                         ["0 2 0 2 shm token", "1 2 1 2 shm token"])
        self.assertEqual(self.lines("run", "-n", 1, "sh", "-c", "echo $RANKMESH_TOKEN $MASTER_ADDR",
                                    RANKMESH_TOKEN="own", MASTER_ADDR="127.0.0.1"), ["own"])

    def test_arguments_input_and_output(self):
        self.assertEqual(self.command("run", "-n", 1, "printf", "%s,", "--prefix", "-n", "a b"), "--prefix,-n,a b,\n")
        process = self.start("run", "-n", 2, "--prefix", "sh", "-c", "cat; echo aside >&2")
        self.assertEqual(self.finish(process, given="input\n"), "[0] input\n")
        self.assertIn("[1] aside\n", self.errors)

    def test_several_hosts(self):
        port = unused_port()
        masters = [["--master-addr", f"127.0.0.1:{port}"], ["--master-addr", "127.0.0.1", "--master-port", port]]
        hosts = [self.start("run", "-n", 2, "--nnodes", 2, "--node-rank", index, *master, JOBS, "print_the_sum",
                            RANKMESH_TOKEN="shared") for index, master in enumerate(masters)]
        self.assertEqual([self.finish(host) for host in hosts], ["10\n10\n"] * 2)

    def test_exit_statuses(self):
        self.command("run", "-n", 2, "sh", "-c", "exit $((RANK * 3))", status=3)
        self.command("run", "-n", 1, "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)
        self.command("run", "-n", 1, "./missing", status=127)
        (self.folder / "text").write_text("")
        self.command("run", "-n", 1, "./text", status=126)
        self.command("run", "true", status=2)

    def test_the_last_line_names_the_first_cause(self):
        self.command("run", "-n", 3, JOBS, "throw_on_rank_1", status=1)
        self.assertRegex(self.errors.splitlines()[-1], "rank 1 .*the input is cursed")

    def test_tolerating_failures(self):
        self.command("run", "-n", 2, "--tolerate-failures", "sh", "-c", "exit $RANK")
        self.command("run", "-n", 2, "--tolerate-failures", "sh", "-c", "exit $((4 - 4 * RANK))", status=4)

    def test_signals_are_forwarded_and_grace_ends(self):
        script = "trap 'echo heard' USR1 USR2; trap '' TERM; echo ready; while :; do sleep 0.05; done"
        process = self.start("run", "-n", 1, "--grace", "100ms", "sh", "-c", script)
        self.assertEqual(process.stdout.readline(), "ready\n")
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            process.send_signal(number)
            self.assertEqual(process.stdout.readline(), "heard\n")
        process.terminate()
        self.finish(process, 128 + signal.SIGTERM)


class Info(CommandCase):
    def test_it_shows_what_a_rank_would_see(self):
        output = self.command("run", "-n", 2, "--transport", "tcp", RANKMESH, "info")
        self.assertRegex(output, r"rank: +1 of 2")
        self.assertRegex(output, r"transport: +tcp")

    def test_a_wrong_variable(self):
        self.command("info", RANK="many", WORLD_SIZE="2", status=2)


class Traces(CommandCase):
    def query(self, *arguments, folder=TRACES, status=0):
        answer = json.loads(self.command("query", folder, *arguments, status=status))
        self.assertEqual((set(answer), answer["status"]), ({"status", "info", "data"}, 1 if status else 0))
        return answer["data"]

    def test_every_kind_by_number(self):
        members = [[], ["steps", "ranks", "slow_ranks", "slow_ranks_without_waiting"],
                   ["total_flops", "flops_per_second", "names"], ["steps", "empty_queue_steps", "ranks"],
                   ["mode", "advice"], ["ranks", "steps"], ["operations", "totals", "straggler"],
                   ["links", "slow_links"], ["ranks"], ["operations", "path"], ["links", "path"]]
        for number, names in enumerate(members):
            self.assertLessEqual(set(names), set(self.query("--data-type", number)), number)

    def test_the_options_of_a_query(self):
        for options, count in [([], 6), (["--id", 1], 3), (["--iteration-id", 3], 2), (["--model-id", 1], 2),
                               (["--limit", 2], 4), (["--limit", 0], 6)]:
            self.assertEqual(len(self.query("--data-type", "step_trace", *options)["steps"]), count, options)

    def test_bad_input(self):
        self.query("--data-type", 1, folder="missing", status=1)
        self.query("--data-type", "nonsense", status=2)
        self.command("report", "missing", status=2)
        self.command("merge", "missing", status=2)

    def test_gzipped_traces(self):
        for trace in TRACES.iterdir():
            (self.folder / f"{trace.name}.gz").write_bytes(gzip.compress(trace.read_bytes()))
        self.assertEqual(self.query("--data-type", 6, folder="."), self.query("--data-type", 6))

    def test_a_new_trace_is_read(self):
        self.command("run", "-n", 2, JOBS, "print_the_sum", RANKMESH_TRACE="new")
        self.assertEqual(self.query("--data-type", "cluster_scene", folder="new"), "1")

    def test_report(self):
        self.assertIn("rank 1", self.command("report", TRACES))
        self.command("report", TRACES, "-o", "other.html")
        for page in ("report.html", "other.html"):
            self.assertIn("solve", (self.folder / page).read_text(encoding="utf-8"))

    def test_merge_keeps_every_slice(self):
        def slices(text):
            return [(event["cat"], event["name"], event["ts"], event["dur"])
                    for event in json.loads(text)["traceEvents"] if event["ph"] == "X"]

        recorded = sorted(one for trace in TRACES.iterdir() for one in slices(trace.read_bytes()))
        self.command("merge", TRACES)
        self.assertEqual(sorted(slices((self.folder / "merged.json").read_bytes())), recorded)
        self.command("merge", TRACES, "-o", "all.json.gz")
        self.assertEqual(sorted(slices(gzip.decompress((self.folder / "all.json.gz").read_bytes()))), recorded)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
