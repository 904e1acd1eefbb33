"""The real mpirun of Open MPI and of MPICH, with a program that links no MPI."""

import os
import re
import unittest

from harness import PROBE, RANKMESH, Case, Host, need_namespaces, need_programs, sums

need_programs("mpirun.openmpi", "mpirun.mpich")
need_namespaces()

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
OPEN_MPI = ["mpirun.openmpi", "--oversubscribe"]
MPICH = ["mpirun.mpich"]


class Mpirun(Case):
    def test_jobs_at_once_on_one_host(self):
        host = Host(self, "node1", "127.0.0.1 node1\n")
        commands = [[*launcher, "-n", 3, *program] for launcher in (OPEN_MPI, MPICH)
                    for program in ([PROBE], [PROBE], ["sh", "-c", f"{PROBE}; true"])]
        # Open MPI's launchers race to make a shared temporary folder.
        jobs = [host.start(command, PROBE_VALUE=value, TMPDIR=self.folder(), **AS_ROOT)
                for value, command in enumerate(commands)]
        for value, job in enumerate(jobs):
            self.assertEqual(self.output(job), sums(3, value=value))

    def test_a_port_in_place_of_a_socket(self):
        host = Host(self, "node1", "127.0.0.1 node1\n")
        launcher = [*MPICH, "-pmi-port", "-n"]
        job = host.start([*launcher, 2, "sh", "-c", f"{PROBE} 2>&1; true"])
        self.assertEqual(sum("set WORLD_SIZE" in line for line in self.output(job)), 2)
        jobs = [host.start([*launcher, 2, PROBE], WORLD_SIZE=2, PROBE_VALUE=value) for value in range(2)]
        for value, job in enumerate(jobs):
            self.assertEqual(self.output(job), sums(2, value=value))
        self.assertEqual(self.output(host.start([*launcher, 1, PROBE])), sums(1))

    def test_an_inherited_rank_wins_with_a_warning(self):
        host = Host(self, "node1", "127.0.0.1 node1\n")
        for launcher in (OPEN_MPI, MPICH):
            job = host.start([*launcher, "-n", 2, PROBE], RANK=0, WORLD_SIZE=1, **AS_ROOT)
            self.assertEqual(self.output(job), 2 * sums(1))
            self.assertEqual(job.err.count("of 2, but RANK wins"), 2, job.err)
        job = host.start([*MPICH, "-n", 2, RANKMESH, "info"], RANK=1, WORLD_SIZE=8, MASTER_ADDR="node1:5000")
        self.output(job)
        self.assertIn("rank 0 of 2, but RANK wins and makes it rank 1 of 8", job.err)

    def test_one_inside_another(self):
        host = Host(self, "node1", "127.0.0.1 node1\n")
        for outer, inner in ((OPEN_MPI, MPICH), (MPICH, OPEN_MPI)):
            job = host.start([*outer, "-n", 1, *inner, "-n", 2, PROBE], **AS_ROOT)
            self.assertEqual(self.output(job), sums(2))
        job = host.start([*OPEN_MPI, "-n", 2, *MPICH, "-n", 1, PROBE], **AS_ROOT)
        self.assertEqual((self.output(job), job.err), (2 * sums(1), ""))

    def test_each_rank_has_a_pid_namespace(self):
        host = Host(self, "node1", "127.0.0.1 node1\n")
        own = ["unshare", "--pid", "--fork", "--mount-proc", PROBE, "pass-on"]
        commands = [[*MPICH, "-n", 3, *own], [*MPICH, "-n", 3, *own], [*OPEN_MPI, "-n", 3, *own],
                    [*MPICH, "-n", 1, PROBE, "pass-on", ":", "-n", 2, *own]]
        jobs = [host.start(command, PROBE_VALUE=value, **AS_ROOT) for value, command in enumerate(commands)]
        for value, job in enumerate(jobs):
            self.assertEqual(self.output(job), sums(3, value=value))
        # A proxy that ssh or srun has started has no such socket. Older kernels then leave nothing to go by.
        job = host.start([*MPICH, "-n", 3, "env", "-u", "HYDI_CONTROL_FD", *own])
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 9) or job.wait() == 0:
            self.assertEqual(self.output(job), sums(3))
        else:
            self.assertIn("PID namespace", job.err)
        blind = [*MPICH, "-n", 3, "env", "-u", "HYDI_CONTROL_FD", "-u", "PMI_FD", *own]
        self.fails(host.start(blind), "PID namespace of its own.*MASTER_ADDR")
        self.assertEqual(self.output(host.start(blind, MASTER_ADDR="127.0.0.1:5000")), sums(3))


unittest.main()
