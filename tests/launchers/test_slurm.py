"""A real Slurm cluster of two nodes, which are network namespaces."""

import os
import re
import select
import signal
import unittest

from harness import PROBE, Case, Host, need_namespaces, need_programs, sums, wait_until

need_programs("munged", "slurmctld", "slurmd", "srun", "mpirun.mpich", "setsid")
need_namespaces()

FULL_PROBE = os.environ["FULL_PROBE"]

SETTINGS = """
ClusterName=test
SlurmctldHost=node1(10.1.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,bf_interval=1
LaunchParameters=use_interactive_step
NodeName=node[1-2] NodeAddr=10.1.0.[1-2] CPUs=4
PartitionName=test Nodes=node[1-2] Default=YES State=UP OverSubscribe=FORCE
"""


class Slurm(Case):
    def start_cluster(self, folder):
        first = Host(self, "node1", "127.0.1.1 node1\n10.1.0.2 node2\n")
        second = Host(self, "node2", "127.0.1.1 node2\n10.1.0.1 node1\n")
        first.link(second, "wire", "10.1.0.1/24", "10.1.0.2/24")
        settings = folder / "slurm.conf"
        settings.write_text(SETTINGS.format(folder=folder))
        for node in ("node1", "node2"):
            (folder / f"tmp-{node}").mkdir()
        key = folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        folder.chmod(0o755)
        first.start(["munged", "--foreground", f"--key-file={key}", f"--socket={folder}/munge.sock",
                     f"--pid-file={folder}/munged.pid", f"--seed-file={folder}/munged.seed"])
        wait_until((folder / "munge.sock").exists, "munged")
        first.start(["slurmctld", "-D", "-c"], SLURM_CONF=settings)
        wait_until(first.listeners, "slurmctld")
        for host in (first, second):
            host.start(["slurmd", "-D"], SLURM_CONF=settings)

        def slurm(*command, terminal=None, **variables):
            streams = {} if terminal is None else {"stdin": terminal, "stdout": terminal}
            return self.start([*first.enter, *command], {"SLURM_CONF": settings, **variables}, **streams)

        wait_until(lambda: self.output(slurm("sinfo", "-hN", "-o%t")) == ["idle", "idle"], "the nodes")
        return slurm

    def test_slurm(self):
        self.logs = self.folder()
        self.slurm = self.start_cluster(self.folder())
        for check in (self.check_jobs_at_once, self.check_heterogeneous_steps, self.check_batch_scripts,
                      self.check_terminals, self.check_nesting, self.check_recovery, self.check_exchanges):
            with self.subTest(check.__name__):
                check()
        wait_until(lambda: not self.output(self.slurm("squeue", "-h")), "the jobs to end")

    def lines_before_done(self, log):
        wait_until(lambda: log.exists() and "done" in log.read_text(), log.name)
        return sorted(log.read_text().splitlines()[:-1])

    def check_jobs_at_once(self):
        shapes = [(["-N1", "-wnode2"], 4), (["-N1", "-wnode2", "--mpi=pmi2"], 4), (["-N2"], 2), (["-N2"], 2)]
        jobs = [self.slurm("srun", *where, "-n4", f"--ntasks-per-node={here}", PROBE, PROBE_VALUE=value)
                for value, (where, here) in enumerate(shapes)]
        for value, job in enumerate(jobs):
            self.assertEqual(self.output(job), sums(4, shapes[value][1], value))

    def check_exchanges(self):
        """They bring a token, which TLS needs, and find rank 0 on any node."""
        for plugin in ("pmi2", "pmix"):
            step = ["srun", f"--mpi={plugin}", "-N2", "-n4", "--ntasks-per-node=2", FULL_PROBE]
            job = self.slurm(*step, "twice", RANKMESH_TRANSPORT="shm+tls")
            self.assertEqual(self.output(job), sorted(2 * sums(4, here=2)))
            self.assertNotIn("WARN", job.err)
            job = self.slurm(*step, "recover")
            job.wait()
            self.assertEqual(sorted(job.out.splitlines()), sums(2), job.err)
        job = self.slurm("srun", "-N2", "-n2", FULL_PROBE)
        self.assertEqual(self.output(job), sums(2, here=1))
        self.assertEqual(job.err.count("has no token"), 1, job.err)

    def check_recovery(self):
        """All ranks of the first node die. srun lets the others finish, and then gives the worst status."""
        job = self.slurm("srun", "-N2", "-n4", "--ntasks-per-node=2", PROBE, "recover")
        self.assertEqual(job.wait(), 128 + signal.SIGKILL, job.err)
        self.assertEqual(sorted(job.out.splitlines()), sums(2))

    def check_heterogeneous_steps(self):
        """Rank 0 is alone on its node, as a batch script is, and that node is not the first by name."""
        command = ["salloc", "-N2", "-n4", "srun", "-N1", "-n1", "-wnode2", PROBE, ":", "-N1", "-n2", "-wnode1", PROBE]
        job = self.slurm(*command)
        self.assertNotEqual(job.wait(), 0)
        self.assertEqual(len(re.findall("rank 0 is not on node1.*set MASTER_ADDR", job.err)), 3, job.err)
        self.assertEqual(self.output(self.slurm(*command, MASTER_ADDR="node2")), [sums(3, 1)[0], *sums(3, 2)[1:]])

    def check_batch_scripts(self):
        """A script is one rank and its srun all, wherever it was submitted from."""
        submitters = [[], ["srun", "-N1", "-n3"], ["srun", "-N2", "-n2", "--mpi=pmi2"], ["mpirun.mpich", "-n", 2]]
        for number, submitter in enumerate(submitters):
            submit = f"sbatch -N1 -n3 -o {self.logs}/batch{number} --wrap '{PROBE}; srun -N1 -n3 {PROBE}; echo done'"
            self.output(self.slurm(*submitter, "sh", "-c", f"[ ${{PMI_RANK:-${{SLURM_PROCID:-0}}}} != 0 ] || {submit}"))
        for number in range(len(submitters)):
            self.assertEqual(self.lines_before_done(self.logs / f"batch{number}"), sorted([*sums(1), *sums(3)]))

    def check_terminals(self):
        """What is typed into a shell is one rank, but a program that is given a terminal itself is all."""
        shell = ["--pty", "bash", "--norc"]
        typed = f"{PROBE}; srun --overlap -n3 sh -c '{PROBE}; true'"
        for number, (command, text, expected) in enumerate([
            (["srun", "-N1", "-n3", *shell], typed, [*sums(1), *sums(3)]),
            (["srun", "-N1", "-n3", "--mpi=pmi2", *shell], PROBE, sums(1)),
            (["salloc", "-N1", "-n3"], typed, [*sums(1), *sums(3)]),
            (["srun", "-N1", "-n3", *shell, "-c", f"{PROBE} >> $LOG; true"], None, sums(3)),
        ]):
            log = self.logs / f"terminal{number}"
            keyboard, terminal = os.openpty()
            self.addCleanup(os.close, keyboard)
            self.addCleanup(os.close, terminal)
            job = self.slurm("setsid", "--ctty", *command, terminal=terminal, LOG=log, SHELL="/bin/sh")
            if text:
                wait_until(lambda: select.select([keyboard], [], [], 0)[0], "the prompt")
                os.write(keyboard, f"({text}) > $LOG; exit\n".encode())
            self.output(job)
            self.assertEqual(sorted(log.read_text().splitlines()), sorted(expected), command)

    def check_nesting(self):
        mpirun = ["mpirun.mpich", "-launcher", "fork", "-hosts", "localhost", "-n"]
        for command, expected in [
            ([*mpirun, 1, "srun", "-N1", "-n2", PROBE], sums(2)),
            (["srun", "-N1", "-n2", *mpirun, 1, PROBE], 2 * sums(1)),
            (["srun", "-N1", "-n1", *mpirun, 2, PROBE], sums(2)),
            (["salloc", "-N2", "-n2", "mpirun.mpich", PROBE], sums(2, here=1)),
        ]:
            job = self.slurm(*command)
            self.assertEqual(self.output(job), expected, command)
            self.assertNotIn("WARN", job.err)


unittest.main()
