"""`rankmesh status`, and what `rankmesh run` says of a job that hangs."""

import os
import shutil
import signal
import unittest

from harness import PROBE, RANKMESH, Case, wait_until

NOBODY = 65534


class Status(Case):
    def launch(self, ranks, action, **variables):
        launcher = self.start([RANKMESH, "run", "-n", ranks, PROBE, action], variables)
        wait_until(lambda: launcher.out.count("pid ") >= ranks, "the ranks")
        return launcher, [line.split()[1:] for line in launcher.out.splitlines()]

    def status(self, pid, containing, times=1):
        def read():
            text = "\n".join(self.output(self.start([RANKMESH, "status", pid])))
            return text.count(containing) >= times and text
        return wait_until(read, containing)

    def test_the_launcher_and_any_rank_show_the_whole_job_and_no_other(self):
        self.launch(2, "hang")
        launcher, pids = self.launch(3, "hang", RANKMESH_TRANSPORT="tcp")
        waits = r" \(pid \d+, for \d+\.\d s\) waits in recv from rank 1 at probe.cpp:\d+"
        computes = r" \(pid \d+, for \d+\.\d s\) is computing, after its barrier at probe.cpp:\d+"
        for pid in (launcher.popen.pid, pids[0][0]):
            self.assertRegex(self.status(pid, "waits in", 2), f"^rank 0{waits}\nrank 1{computes}\nrank 2{waits}$")

    def test_a_stopped_rank_is_shown(self):
        launcher, pids = self.launch(4, "circulate")
        os.kill(int(next(pid for pid, rank in pids if rank == "2")), signal.SIGSTOP)
        self.assertRegex(self.status(launcher.popen.pid, "is stopped"), r"rank 2 .* is stopped.* at probe.cpp:\d+")
        self.status(launcher.popen.pid, "rank 2 ", 2)

    def test_a_process_that_is_no_job_is_refused(self):
        self.fails(self.start([RANKMESH, "status", self.start(["sleep", 60]).popen.pid]), "is no rank")
        self.fails(self.start([RANKMESH, "status", 2**31 - 1]), "there is no process")
        self.fails(self.start([RANKMESH, "status", "many"]), "pid", 2)

    @unittest.skipUnless(os.geteuid() == 0, "only root can be another user")
    def test_another_user_is_refused(self):
        launcher, _ = self.launch(2, "hang")
        folder = self.folder()
        folder.chmod(0o755)
        stranger = self.start([shutil.copy(RANKMESH, folder), "status", launcher.popen.pid], user=NOBODY, cwd="/")
        self.fails(stranger, "belongs to another user")

    def test_the_last_line_blames_the_rank_that_is_stopped(self):
        launcher, pids = self.launch(8, "circulate", RANKMESH_TIMEOUT="1s")
        os.kill(int(next(pid for pid, rank in pids if rank == "7")), signal.SIGSTOP)
        self.fails(launcher, r"\nrankmesh: rank 7 was stopped or still computing, and so rank \d exited .*\n$")

    def test_a_deadlock_ends_the_job(self):
        launcher, _ = self.launch(3, "deadlock")
        self.fails(launcher, r"\nrankmesh: rank \d exited .*deadlock: rank 0 waits for rank 1, which waits for rank 0.*\n$")
        self.assertEqual(launcher.err.count("deadlock, peer "), 3)


if __name__ == "__main__":
    unittest.main()
