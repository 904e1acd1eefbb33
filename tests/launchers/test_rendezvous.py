"""Ranks started by hand meet on loopback, or say why they cannot."""

import os
import re
import socket
import struct
import unittest
from pathlib import Path

from harness import DEADLINE, Case, sums, wait_until

GREETING = 4
FRAME_HEADER = Path(__file__).parents[2] / "include/rankmesh/wire/detail/frame.hpp"
WIRE_VERSION = int(re.search(r"wire_version = (\d+)", FRAME_HEADER.read_text())[1])
BRIEF = {"RANKMESH_STARTUP_TIMEOUT": "500ms"}


def note(body):
    return struct.pack("<QQ", GREETING, len(body)) + body


def hello(version, rank, size):
    return note(struct.pack("<IiiQ", version, rank, size, 0))


class Rendezvous(Case):
    def master(self, size, **more):
        return {"WORLD_SIZE": size, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": self.port(), **more}

    def ranks(self, numbers, *words, **variables):
        return [self.probe(*words, RANK=rank, **variables) for rank in numbers]

    def visit(self, job):
        """Connects once rank 0 listens, and reads its banner."""
        def connect():
            try:
                return socket.create_connection((job["MASTER_ADDR"], job["MASTER_PORT"]), DEADLINE)
            except ConnectionRefusedError:
                return None
        visitor = wait_until(connect, "rank 0")
        self.addCleanup(visitor.close)
        self.assertEqual(self.read_note(visitor), b"rankmesh rendezvous ")
        return visitor

    def read_note(self, visitor):
        def read(size):
            data = b""
            while len(data) < size:
                data += visitor.recv(size - len(data)) or self.fail("rank 0 hung up")
            return data
        return read(struct.unpack("<QQ", read(16))[1])

    def test_every_rendezvous_order_and_transport(self):
        for url in ("env://", f"tcp://localhost:{self.port()}", f"file://{self.folder()}/meet"):
            job = self.master(3, RANKMESH_RENDEZVOUS=url)
            for order, transport in (([0, 1, 2], "auto"), ([2, 1, 0], "tcp"), ([1, 0, 2], "shm")):
                with self.subTest(url=url, transport=transport):
                    self.assertEqual(self.output(*self.ranks(order, RANKMESH_TRANSPORT=transport, **job)), sums(3))

    def test_only_rank_0_knows_the_size(self):
        address = f"127.0.0.1:{self.port()}"
        ranks = self.ranks([1, 2], MASTER_ADDR=address) + self.ranks([0], MASTER_ADDR=address, WORLD_SIZE=3)
        self.assertEqual(self.output(*ranks), sums(3))

    def test_options_alone_are_enough(self):
        url = f"tcp://127.0.0.1:{self.port()}"
        ranks = [self.probe("sum", "rendezvous", url, "rank", rank, "size", 2, RANK=9) for rank in range(2)]
        self.assertEqual(self.output(*ranks), sums(2))

    def test_two_runs_in_a_row(self):
        for url in ("env://", f"file://{self.folder()}/meet"):
            ranks = self.ranks(range(3), "twice", **self.master(3, RANKMESH_RENDEZVOUS=url))
            self.assertEqual(self.output(*ranks), sorted(2 * sums(3)))

    def test_a_program_with_its_own_event_loop(self):
        self.assertEqual(self.output(*self.ranks(range(2), "own-loop", **self.master(2))), sums(2))

    def test_eleven_threads_set_the_environment_in_turn(self):
        for transport in ("shm", "tcp"):
            probe = self.probe("threads", MASTER_ADDR=f"127.0.0.1:{self.port()}", RANKMESH_TRANSPORT=transport)
            self.assertEqual(self.output(probe), 11 * ["checked 11000"])

    def test_torchruns_agent_holds_the_port(self):
        port = self.port(listening=True)
        for local_size in (4, 2):
            ranks = self.ranks(range(4), WORLD_SIZE=4, LOCAL_WORLD_SIZE=local_size, MASTER_ADDR="localhost",
                               MASTER_PORT=port, TORCHELASTIC_RUN_ID="none", TORCHELASTIC_USE_AGENT_STORE="True")
            self.assertEqual(self.output(*ranks), sums(4))

    def test_a_stale_file_does_no_harm(self):
        path = self.folder() / "meet"
        job = {"WORLD_SIZE": 2, "RANKMESH_RENDEZVOUS": f"file://{path}"}
        killed = self.probe(RANK=0, **job)
        wait_until(path.exists, "the file")
        killed.popen.kill()
        killed.wait()
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        stale = path.read_bytes()
        for contents in (stale, stale[:40], b"", b"\xff" * 100000):
            path.write_bytes(contents)
            self.assertEqual(self.output(*self.ranks([1, 0], **job)), sums(2))
            self.assertEqual(os.listdir(path.parent), [])

    def test_a_file_that_cannot_be_used(self):
        folder = self.folder()
        os.mkfifo(folder / "pipe")
        for path, cause in ((folder, "not a regular file"), (folder / "pipe", "not a regular file"),
                            (folder / "absent/meet", "No such file")):
            self.fails(self.probe(RANK=0, WORLD_SIZE=2, RANKMESH_RENDEZVOUS=f"file://{path}"), f"{path}.*{cause}")

    def test_strangers_are_dropped(self):
        job = self.master(2, RANKMESH_TOKEN="sesame")
        first = self.probe(RANK=0, **job)
        for junk in (b"GET / HTTP/1.1\r\n\r\n", struct.pack("<QQ", GREETING, 1 << 40), note(b"\xff" * 30), note(b"")):
            stranger = self.visit(job)
            stranger.sendall(junk)
            try:
                self.assertEqual(stranger.recv(1), b"")
            except ConnectionResetError:
                pass  # also a hang-up
        for _ in range(100):
            self.visit(job)
        self.visit(job).sendall(hello(WIRE_VERSION, 1, 2)[:20])
        for token in ("", "sesam", "sesame2"):
            self.fails(self.probe(RANK=1, **{**job, "RANKMESH_TOKEN": token}), "another RANKMESH_TOKEN")
        self.assertEqual(self.output(first, self.probe(RANK=1, **job)), sums(2))

    def test_missing_ranks_are_listed(self):
        job = self.master(9)
        # Rank 0 would wait for minutes: the first rank whose time is up ends the wait for all.
        first = self.probe(RANK=0, **job)
        self.visit(job)
        for rank in (self.probe(RANK=2, RANKMESH_STARTUP_TIMEOUT=1, **job), first):
            self.fails(rank, r"timed out, peer 1: .*missing ranks: 1, 3-8 \(of 9\)")
        alone = [self.probe(RANK=rank, **self.master(2), **BRIEF, RANKMESH_WAIT_WARNING="1ms") for rank in range(2)]
        self.fails(alone[0], "timed out, peer 1: .*missing ranks: 1 ")
        self.fails(alone[1], "timed out, peer 0: .*missing ranks: 0.*MASTER_ADDR")
        self.assertIn("still waiting for ranks: 1", alone[0].err)

    def test_a_rank_that_waits_for_rank_0_says_so(self):
        job = self.master(2)
        early = self.probe(RANK=1, RANKMESH_WAIT_WARNING="50ms", **job)
        wait_until(lambda: "still looking for rank 0 at 127.0.0.1" in early.err, "the warning")
        self.assertEqual(self.output(early, self.probe(RANK=0, **job)), sums(2))

    def test_a_rank_dies_while_others_are_missing(self):
        job = self.master(3)
        first = self.probe(RANK=0, **job)
        visitor = self.visit(job)
        visitor.sendall(hello(WIRE_VERSION, 2, 3))
        self.assertEqual(self.read_note(visitor), b"")
        visitor.close()
        self.fails(first, "peer lost, peer 2: rank 2 went away")

    def test_two_claim_one_rank(self):
        for rank in self.ranks([0, 1, 1], **self.master(3)):
            self.fails(rank, "ranks disagree, peer 1: two processes claim rank 1")
        job = self.master(2)
        for rank in self.ranks([0, 0], **job):
            self.fails(rank, "two processes claim rank 0")
        path = self.folder() / "meet"
        first = self.probe(RANK=0, RANKMESH_RENDEZVOUS=f"file://{path}", **job)
        wait_until(path.exists, "the file")
        for rank in (self.probe(RANK=0, RANKMESH_RENDEZVOUS=f"file://{path}", **job), first):
            self.fails(rank, "two processes claim rank 0")

    def test_sizes_disagree(self):
        for size, rank, cause in ((3, 1, "rank 1 has WORLD_SIZE 3, rank 0 has 2"), ("", 5, "RANK 5.*WORLD_SIZE 2")):
            job = self.master(2)
            for process in (self.probe(RANK=0, **job), self.probe(RANK=rank, **{**job, "WORLD_SIZE": size})):
                self.fails(process, cause)

    def test_wire_versions_disagree(self):
        job = self.master(2)
        first = self.probe(RANK=0, **job)
        self.visit(job).sendall(hello(999, 1, 2))
        self.fails(first, "protocol violation, peer 1: rank 1 has wire version 999")

    def test_a_rank_that_cannot_start_tells_the_others(self):
        job = self.master(3)
        for culprit in (0, 2):
            ranks = [self.probe("sum", "ring_bytes", "many" if rank == culprit else "8k", RANK=rank, **job)
                     for rank in range(3)]
            self.fails(ranks.pop(culprit), "^invalid argument.*ring_bytes")
            for rank in ranks:
                self.fails(rank, f"peer lost, peer {culprit}: rank {culprit} failed to start.*ring_bytes")

    def test_the_port_is_taken(self):
        job = {**self.master(2), "MASTER_PORT": self.port(listening=True), **BRIEF}
        ranks = self.ranks(range(2), **job)
        self.fails(ranks[0], "MASTER_PORT.*Address already in use")
        self.fails(ranks[1], "something else listens there")


unittest.main()
