"""An interactive shell on a pseudo-terminal, for tests to type into."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios

from harness import PROBE, RANKMESH, Case, need_programs, state_of, wait_until

need_programs("bash", "setsid")

CTRL_C, CTRL_Z = "\x03", "\x1a"


class Shell(Case):
    def setUp(self):
        self.screen, self.device = pty.openpty()
        self.addCleanup(os.close, self.device)
        self.addCleanup(os.close, self.screen)
        self.resize(24, 200)
        self.files = self.folder()
        self.text = ""
        self.seen = 0
        variables = {"PS1": "shell> ", "TERM": "dumb", "HISTFILE": "", "R": RANKMESH, "P": PROBE}
        shell = self.start(["setsid", "--ctty", "bash", "--norc", "-i", "-b"], variables, cwd=self.files,
                           stdin=self.device, stdout=self.device, stderr=self.device)
        self.addCleanup(shell.popen.send_signal, signal.SIGHUP)
        self.shell = shell.popen.pid
        self.expect("shell> ")

    def resize(self, rows, columns):
        fcntl.ioctl(self.screen, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def script(self, name, text, interpreter="/bin/sh"):
        (self.files / name).write_text(f"#!{interpreter}\n{text}\n")
        (self.files / name).chmod(0o755)

    def expect(self, pattern):
        """Waits for output that comes after the last match."""
        def look():
            while select.select([self.screen], [], [], 0)[0]:
                self.text += os.read(self.screen, 1 << 16).decode()
            return re.compile(pattern, re.DOTALL).search(self.text, self.seen)

        try:
            match = wait_until(look, pattern)
        except AssertionError as error:
            self.fail(f"{error} in {self.text!r}")
        self.seen = match.end()
        return match

    def pids(self):
        return [int(self.expect(r"pid (\d+)\r")[1]) for _ in range(2)]

    def expect_status(self, status):
        self.expect("shell> ")
        self.type("echo status $?\n")
        self.assertEqual(int(self.expect(r"status (\d+)\r.*shell> ")[1]), status, self.text)

    def bring_to_foreground(self, pids):
        self.type("fg\n")
        wait_until(lambda: os.tcgetpgrp(self.screen) != self.shell and "T" not in map(state_of, pids), "the job")

    def rows(self):
        """What the screen shows."""
        rows = []
        for line in self.text.split("\n"):
            row = ""
            for part in line.split("\r"):
                row = "" if part.startswith("\x1b[K") else row
                part = part.removeprefix("\x1b[K")
                row = part + row[len(part):]
            rows.append(row)
        return rows
