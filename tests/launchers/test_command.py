"""`rankmesh run`."""

import os
import pty
import select
import signal
import subprocess
import sys
import unittest

from harness import DEADLINE, PROBE, RANKMESH, Case, is_gone, state_of, sums, wait_until

PYTHON = [sys.executable, "-S", "-c"]


class Command(Case):
    def launch(self, *words, variables=None, **streams):
        return self.start([RANKMESH, "run", *words], variables, **streams)

    def pids(self, launcher, count):
        wait_until(lambda: launcher.out.count("pid ") >= count, "the ranks")
        return [int(line.split()[1]) for line in launcher.out.splitlines()]

    def test_twenty_jobs_at_once(self):
        lingering = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": self.port(), "RANK": 7}
        jobs = [self.launch("-n", 3, "--transport", ("auto", "tcp")[job % 2], PROBE,
                            variables={"PROBE_VALUE": job, **lingering}) for job in range(20)]
        for value, job in enumerate(jobs):
            self.assertEqual(self.output(job), sums(3, value=value))

    def test_arguments_reach_the_program_untouched(self):
        words = ["-n", "--prefix", "a b", "", "--", "info", "run", "[1,2]", "--help"]
        for separator in ([], ["--"]):
            launcher = self.launch("-n1", *separator, "printf", "<%s>", *words)
            self.assertEqual(self.output(launcher), ["".join(f"<{word}>" for word in words)])

    def test_each_job_has_a_token_of_its_own(self):
        tokens = [self.output(self.launch("-n", 2, "printenv", "RANKMESH_TOKEN")) for _ in range(2)]
        self.assertEqual([len(set(job)) for job in tokens], [1, 1])
        self.assertNotEqual(*tokens)

    def test_lines_stay_whole(self):
        script = """import os
for size in [10, 100000] * 10:
    for stream in 1, 2:
        for piece in os.environ["RANK"] * size, "end\\n":
            os.write(stream, piece.encode())
os.write(1, b"unfinished")"""
        launcher = self.launch("-n", 3, "--prefix", *PYTHON, script, stderr=subprocess.STDOUT)
        expected = [f"[{rank}] {str(rank) * size}end" for rank in range(3) for size in [10, 100000] * 20]
        expected += [f"[{rank}] unfinished" for rank in range(3)]
        self.assertTrue(self.output(launcher) == sorted(expected))

    def test_streams_stay_apart_and_input_goes_to_rank_0(self):
        launcher = self.launch("-n", 2, "--prefix", "sh", "-c", "cat; echo oh >&2", stdin=subprocess.PIPE)
        launcher.popen.communicate(b"hello\n", DEADLINE)
        self.assertEqual(self.output(launcher), ["[0] hello"])
        self.assertEqual(sorted(launcher.err.splitlines()), ["[0] oh", "[1] oh"])

    def test_input_goes_to_the_rank_that_is_named(self):
        node = ["--nnodes", 2, "--node-rank", 1, "--master-addr", "127.0.0.1"]
        for options, rank in (([], 1), (node, 4)):
            launcher = self.launch("-n", 3, *options, "--prefix", "--stdin", rank, "cat", stdin=subprocess.PIPE)
            launcher.popen.communicate(b"hello\n", DEADLINE)
            self.assertEqual(self.output(launcher), [f"[{rank}] hello"])

    def test_wrappers_are_split_into_words_and_the_program_is_not(self):
        quoted = r"""2: printf  <%s> 'a "b\' "c 'd\"\e" f\ g '' h'i'"j" $HOME * [1,2] k:l"""
        launcher = self.launch("-n", 3, "--prefix", "--wrap", quoted, "--wrap=0:printf (%s)", "echo", "x 'y", "$z")
        self.assertEqual(self.output(launcher), [
            "[0] (echo)(x 'y)($z)", "[1] x 'y $z",
            r"""[2] <a "b\><c 'd"\e><f g><><hij><$HOME><*><[1,2]><k:l><echo><x 'y><$z>"""])

    def test_start_up_has_no_limit_with_a_wrapper_unless_one_is_set(self):
        words = ["-n", 2, "--wrap", "1:env", "printenv", "RANKMESH_STARTUP_TIMEOUT"]
        self.assertEqual(self.output(self.launch(*words)), ["0", "0"])
        self.assertEqual(self.output(self.launch(*words, variables={"RANKMESH_STARTUP_TIMEOUT": "9s"})), ["9s", "9s"])
        self.assertEqual(self.output(self.launch("-n", 2, "--transport", "tcp", "--wrap", "0:env", PROBE)), sums(2))

    def test_a_wrapper_that_is_not_at_a_terminal_fails_like_any_rank(self):
        launcher = self.launch("-n", 2, "--wrap", "0:env", "sh", "-c", "[ $RANK = 1 ] && exit 7; exec sleep 600")
        self.fails(launcher, "^rankmesh: rank 1 exited with status 7\n$", 7)
        self.fails(self.launch("-n", 2, "--wrap", "1:true", PROBE), "before it joined the job; .* add --stdin 1\n")

    def test_bad_ranks_and_wrappers(self):
        node = ["--nnodes", 2, "--node-rank", 1, "--master-addr", "127.0.0.1"]
        for words, cause in [(["--stdin", 2], '--stdin is "2"; expected a number from 0 to 1'),
                             (["--stdin", -1], '--stdin is "-1"'), (["--stdin", "1st"], '--stdin is "1st"'),
                             (["--wrap", "2:gdb"], '--wrap is "2"'), (["--wrap", ":gdb"], '--wrap is ""'),
                             (["--wrap", "gdb"], "RANK:COMMAND"), (["--wrap", "1: "], "RANK:COMMAND"),
                             (["--wrap", "1:gdb 'a"], "quote"), (["--wrap", "1:gdb \\"], "backslash"),
                             (["--wrap", "1:env", "--wrap", "1:env"], "rank 1 twice"),
                             ([*node, "--stdin", 1], "--stdin names rank 1, which is not on this host.*--node-rank 0"),
                             ([*node, "--wrap", "0:env"], "--wrap names rank 0, which is not on this host")]:
            with self.subTest(words):
                self.fails(self.launch("-n", 2, *words, "true"), cause, 2)
        self.fails(self.launch("-n", 2, "--wrap", "1:nonesuch -v", "true"),
                   "cannot run nonesuch, the wrapper of rank 1: No such file", 127)

    def test_ranks_see_a_terminal_if_the_launcher_does(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.output(self.launch("-n", 1, "sh", "-c", "test -t 1 && echo yes", stdout=terminal))
        self.assertTrue(select.select([screen], [], [], DEADLINE)[0])
        self.assertIn(b"yes", os.read(screen, 100))
        self.output(self.launch("-n", 1, "test", "!", "-t", 1))

    def test_a_reader_that_leaves_or_stalls(self):
        launcher = self.launch("-n", 2, "yes", stdout=subprocess.PIPE)
        launcher.popen.stdout.close()
        self.fails(launcher, "Broken pipe", 128 + signal.SIGPIPE)
        launcher = self.launch("-n", 2, "--grace", "100ms", "yes", stdout=subprocess.PIPE)
        self.assertTrue(select.select([launcher.popen.stdout], [], [], DEADLINE)[0])
        launcher.popen.terminate()
        self.assertEqual(launcher.wait(), 128 + signal.SIGTERM)

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            self.fails(self.launch("-n", 1, "echo", "result", stdout=full), "No space left")
            self.fails(self.launch("-n", 1, "yes", stdout=full), "No space left", 128 + signal.SIGPIPE)

    def test_closed_streams_fail_as_they_would_without_the_launcher(self):
        def launch(redirection, *command):
            return self.start(["sh", "-c", f'exec "$@" {redirection}', "sh", RANKMESH, "run", "-n", 2, *command])

        self.fails(launch(">&-", "echo", "result"), "Bad file descriptor")
        self.fails(launch("<&-", "cat"), "Bad file descriptor")
        self.assertEqual(self.output(launch("2>&-", "sh", "-c", "echo aside >&2; echo result")), ["result"] * 2)

    def test_a_limit_that_is_too_low_is_named(self):
        def launch(limit, *words):
            return self.start(["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", RANKMESH, "run", *words])

        self.fails(launch("-n 40", "-n", 16, PROBE), "ulimit -n is 40; raise it to 144 ")
        self.assertEqual(self.output(launch("-n 144", "-n", 16, PROBE)), sums(16))
        self.fails(launch("-f 1024", "-n", 2, PROBE), "rank 0 exited with status 1 after it threw: .*ulimit -f")
        self.assertEqual(self.output(launch("-f 1024", "-n", 2, "--transport", "tcp", PROBE)), sums(2))

    def test_the_first_cause_is_reported(self):
        self.fails(self.launch("-n", 4, PROBE, "throw"),
                   "rankmesh: rank 1 exited with status 3 after it threw: the input is cursed\n$", 3)
        self.fails(self.launch("-n", 4, PROBE, "crash"), r"rankmesh: rank 1 was killed by signal 9 \(Killed\)\n$", 137)

    def test_a_failure_stops_ranks_that_would_wait(self):
        launcher = self.launch("-n", 3, "sh", "-c", f'test "$RANK" = 2 && exit 7; exec {PROBE}')
        self.fails(launcher, "rankmesh: rank 2 exited with status 7\n$", 7)

    def test_a_rank_that_ends_before_it_joins_is_named_to_the_others(self):
        for absent, status, options in [("0", 0, []), ("2", 0, []), ("[01]", 0, []), ("1", 7, ["--tolerate-failures"])]:
            with self.subTest(absent=absent, status=status):
                script = f"case $RANK in {absent}) exit {status};; esac; exec {PROBE}"
                launcher = self.launch("-n", 4, *options, "sh", "-c", script)
                self.fails(launcher, f"peer {absent}: rank {absent} failed to start: it exited with status {status} "
                                     "before it joined the job")

    def test_a_rank_that_ends_between_two_jobs_is_named(self):
        launcher = self.launch("-n", 3, "sh", "-c", f"{PROBE} && test $RANK = 1 || exec {PROBE}")
        self.fails(launcher, "rank 1 failed to start: it exited with status 0 before it joined the job\n$")

    def test_a_rank_that_ends_before_it_joins_is_named_on_other_nodes(self):
        address = f"127.0.0.1:{self.port()}"
        nodes = [self.launch("-n", 2, "--nnodes", 2, "--node-rank", node, "--master-addr", address, "sh", "-c",
                             f"test $RANK = 3 || exec {PROBE}") for node in (0, 1)]
        for node in nodes:
            self.fails(node, "rank 3 failed to start: it exited with status 0")

    def test_a_tolerant_job_ends_only_with_rank_0(self):
        launcher = self.launch("-n", 4, "--tolerate-failures", PROBE, "farm")
        self.assertEqual(self.output(launcher), ["sum 45"] * 3)
        self.assertRegex(launcher.err, r"rankmesh: rank 1 was killed by signal 9.*; the job goes on without it")
        launcher = self.launch("-n", 3, "--tolerate-failures", "sh", "-c", "[ $RANK = 0 ] && exit 7; exec sleep 600")
        self.assertEqual(launcher.popen.wait(DEADLINE), 7)

    def test_min_ranks_lets_a_job_outlive_any_ranks(self):
        launcher = self.launch("-n", 4, "--min-ranks", 2, "sh", "-c", "case $RANK in [02]) exit 7;; esac; sleep 1.5; echo on")
        self.assertEqual(self.output(launcher), ["on"] * 2)
        self.assertEqual(sorted(launcher.err.splitlines()),
                         [f"rankmesh: rank {rank} exited with status 7; the job goes on without it" for rank in (0, 2)])

    def test_the_survivors_of_rank_0_go_on_together(self):
        self.assertEqual(self.output(self.launch("-n", 5, "--min-ranks", 3, PROBE, "recover")), sums(3))

    def test_one_loss_more_than_min_ranks_allows_ends_the_job(self):
        script = "case $RANK in 0) exit 7;; 2) read -r go; exit 8;; esac; exec sleep 600"
        launcher = self.launch("-n", 4, "--min-ranks", 3, "--stdin", 2, "sh", "-c", script, stdin=subprocess.PIPE)
        wait_until(lambda: "goes on" in launcher.err, "the first loss")
        launcher.popen.stdin.close()
        self.fails(launcher, "rank 2 exited with status 8; the job needs 3 ranks, and had already lost rank 0\n$", 8)

    def test_min_ranks_with_tolerate_failures_needs_rank_0_too(self):
        launcher = self.launch("-n", 3, "--min-ranks", 1, "--tolerate-failures", "sh", "-c",
                               "[ $RANK = 0 ] && exit 7; exec sleep 600")
        self.fails(launcher, "rankmesh: rank 0 exited with status 7\n$", 7)

    def test_min_ranks_counts_the_ranks_of_other_nodes_as_sound(self):
        def node(needed, script):
            return self.launch("-n", 3, "--nnodes", 2, "--node-rank", 1, "--master-addr", f"127.0.0.1:{self.port()}",
                               "--min-ranks", needed, "sh", "-c", script)

        self.output(node(4, "[ $RANK = 5 ]"))
        self.fails(node(5, "[ $RANK = 5 ]"), "the job needs 5 ranks")
        self.fails(node(1, "false"), "exited with status 1\n$")

    def test_min_ranks_does_not_cover_start_up(self):
        launcher = self.launch("-n", 3, "--min-ranks", 1, "sh", "-c", f"[ $RANK = 0 ] && exit 7; exec {PROBE}")
        self.fails(launcher, "rank 0 failed to start: it exited with status 7 before it joined the job; the job needs.*$")

    def test_a_bad_min_ranks_is_refused(self):
        for count in (0, -1, 5):
            self.fails(self.launch("-n", 4, f"--min-ranks={count}", "true"), "--min-ranks.*a number from 1 to 4", 2)
        self.fails(self.launch("-n", 4, "--min-ranks", "most", "true"), "--min-ranks", 2)

    def test_an_abort_ends_the_job_with_its_status(self):
        for status, options, action in [(7, [], "abort"), (0, [], "abort"), (0, [], "abort-joined"),
                                        (7, ["--min-ranks", 1], "abort"),
                                        (7, ["--tolerate-failures"], "abort"), (0, ["--tolerate-failures"], "abort")]:
            with self.subTest(status=status, options=options, action=action):
                launcher = self.launch("-n", 4, "--grace", 0, *options, PROBE, action,
                                       variables={"PROBE_STATUS": status})
                self.assertEqual(launcher.wait(), status)
                self.assertEqual(launcher.err,
                                 f"rankmesh: rank 1 aborted the job with status {status}: the mesh is inside out\n")
                self.assertEqual(launcher.out, "last words\n")

    def test_an_abort_reaches_the_launcher_of_another_node(self):
        address = f"127.0.0.1:{self.port()}"
        nodes = [self.launch("-n", 1, "--nnodes", 2, "--node-rank", node, "--master-addr", address, PROBE, "abort",
                             variables={"PROBE_STATUS": 7}) for node in (0, 1)]
        for node in nodes:
            self.fails(node, "rankmesh: rank 1 aborted the job with status 7: the mesh is inside out\n$", 7)

    def test_under_another_launcher_the_caller_logs_its_abort(self):
        job = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": self.port(), "PROBE_STATUS": 7}
        ranks = [self.probe("abort", RANK=rank, **job) for rank in (0, 1)]
        self.fails(ranks[1], "the mesh is inside out", 7)
        self.assertEqual(ranks[0].wait(), 7)

    def test_signals_are_forwarded(self):
        script = """import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("pid", os.getpid(), flush=True)
for _ in range(2):
    print(signal.sigwait(wanted).name, flush=True)"""
        for number in (signal.SIGINT, signal.SIGTERM):
            launcher = self.launch("-n", 2, "--grace", 0, *PYTHON, script)
            self.pids(launcher, 2)
            launcher.popen.send_signal(signal.SIGUSR1)
            wait_until(lambda: launcher.out.count("SIGUSR1") == 2, "the first signal")
            launcher.popen.send_signal(number)
            status = -number if number == signal.SIGINT else 128 + number
            self.fails(launcher, f"stopped by signal {number:d}", status)
            self.assertEqual(launcher.out.count(number.name), 2)

    def test_a_program_behind_a_wrapper_gets_its_grace(self):
        script = """import os, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, {int(sys.argv[1])})
print("pid", os.getpid(), flush=True)
os.close(1)
os.close(2)
signal.sigwait({int(sys.argv[1])})
time.sleep(1.5)
open(os.environ["RANK"], "w").close()"""
        jobs = []
        for number in (signal.Signals["SIG" + name] for name in "USR1 USR2 ALRM XCPU ABRT TERM HUP PIPE".split()):
            folder = self.folder()
            command = ["sh", "-c", 'ulimit -c 0; (exec "$@") & exec >&- 2>&-; wait', "wrapper", *PYTHON, script, number.value]
            jobs.append((number, folder, self.launch("-n", 2, "--grace", "30s", *command, cwd=folder)))
        for number, _, launcher in jobs:
            self.pids(launcher, 2)
            launcher.popen.send_signal(number)
        for number, folder, launcher in jobs:
            self.assertEqual(launcher.wait(), 128 + number)
            self.assertEqual(sorted(os.listdir(folder)), ["0", "1"])

    def test_what_a_failed_wrapper_leaves_is_told_to_stop(self):
        script = "mkfifo up; (trap 'echo saved; exit' TERM; echo > up; while :; do sleep 0.02; done) & read a < up; exit 3"
        launcher = self.launch("-n", 1, "sh", "-c", script, cwd=self.folder())
        self.fails(launcher, "rank 0 exited with status 3", 3)
        self.assertEqual(launcher.out, "saved\n")

    def test_signals_that_are_ignored_at_the_start_stay_so(self):
        folder = self.folder()
        script = "echo pid $$; until [ -e enough ]; do sleep 0.02; done"
        launcher = self.start(["sh", "-c", 'trap "" HUP INT QUIT TERM TSTP USR1; exec "$@"', "sh", RANKMESH, "run",
                               "-n", 2, "--grace", "1ms", "sh", "-c", script], cwd=folder, process_group=0)
        self.pids(launcher, 2)
        for name in "HUP INT QUIT TERM TSTP USR1".split():
            launcher.popen.send_signal(signal.Signals["SIG" + name])
        (folder / "enough").touch()
        self.assertEqual(launcher.wait(), 0, launcher.err)

    def test_ranks_that_ignore_a_signal_are_killed(self):
        launcher = self.launch("-n", 2, "--grace", "100ms", "sh", "-c", f"trap '' TERM; exec {PROBE} hang")
        pids = self.pids(launcher, 2)
        launcher.popen.terminate()
        self.assertEqual(launcher.wait(), 128 + signal.SIGTERM)
        self.assertTrue(all(map(is_gone, pids)))

    def test_suspending_the_launcher_suspends_the_ranks(self):
        launcher = self.launch("-n", 2, PROBE, "hang", process_group=0)
        pids = [launcher.popen.pid, *self.pids(launcher, 2)]
        launcher.popen.send_signal(signal.SIGTSTP)
        wait_until(lambda: all(state_of(pid) == "T" for pid in pids), "all to stop")
        launcher.popen.send_signal(signal.SIGCONT)
        wait_until(lambda: all(state_of(pid) == "S" for pid in pids), "all to go on")

    def test_no_rank_outlives_the_launcher(self):
        for number in (signal.SIGKILL, signal.SIGINT):
            for command in ([PROBE, "hang"], ["sh", "-c", f"{PROBE} hang; true"]):
                launcher = self.launch("-n", 3, *command)
                pids = self.pids(launcher, 3)
                launcher.popen.send_signal(number)
                launcher.wait()
                wait_until(lambda: all(map(is_gone, pids)), "the ranks to end")

    def test_several_nodes(self):
        address = f"127.0.0.1:{self.port()}"
        nodes = [self.launch("-n", 2, "--nnodes", 2, "--node-rank", node, "--master-addr", address, PROBE)
                 for node in (1, 0)]
        self.assertEqual(self.output(*nodes), sums(4))
        self.assertIn("RANKMESH_TOKEN is not set", nodes[0].err)

    def test_bad_usage(self):
        for words, cause in [("true", "nproc-per-node"), ("-n 2", "program"), ("-n 0 true", "nproc-per-node"),
                             ("-n 2 --grace soon true", "--grace"), ("-n 2 --nnodes 2 true", "--master-addr"),
                             ("-n 2 --prefx true", "--prefx"), ("-n 2 --node-rank 1 true", "--node-rank"),
                             ("-n 2 --master-addr a:b true", "--master-addr"),
                             ("-n 2 --master-addr a:1 --master-port 2 true", "--master-port")]:
            with self.subTest(words):
                self.fails(self.launch(*words.split()), cause, 2)
        self.fails(self.launch("-n", 3, "./nonesuch"), "^rankmesh: cannot run ./nonesuch: No such file.*\n$", 127)
        self.fails(self.launch("-n", 3, self.folder()), "Permission denied", 126)


unittest.main()
