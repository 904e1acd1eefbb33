"""`rankmesh run` with one rank under gdb."""

import os
import signal
import subprocess
import unittest

from harness import DEADLINE, PROBE, RANKMESH, is_gone, need_programs, sums, wait_until
from shell import CTRL_C, CTRL_Z, Shell

need_programs("gdb")

GDB = "1:gdb -q -nx -readnever -iex 'set debuginfod enabled off' -iex 'set height 0' --args"
RUN = f'$R run -n 2 --prefix --grace 1ms --stdin 1 --wrap "{GDB}" $P'
PROMPT = r"\(gdb\) "


class Gdb(Shell):
    def command(self, keys, answer):
        self.type(keys)
        return self.expect(f"{answer}.*{PROMPT}")

    def test_ctrl_c_and_ctrl_z_at_the_prompt_leave_the_job_whole(self):
        self.type(f"{RUN}\n")
        self.expect(PROMPT)
        self.command(CTRL_C, "Quit")
        self.type(CTRL_Z)
        self.expect("Stopped.*shell> ")
        self.bring_to_foreground([])
        self.command("run\n", "rank 1 of 2: sum 1.*exited normally")
        self.type("quit\n")
        self.expect_status(0)
        self.assertIn("[0] rank 0 of 2: sum 1", self.text)

    def test_ctrl_c_interrupts_the_program_and_gdb_outlasts_the_other_ranks(self):
        self.script("outer", f"stty tostop; {RUN} hang")
        self.type("./outer\n")
        self.expect(PROMPT)
        self.type("run\n")
        self.pids()
        self.command(CTRL_C, "received signal SIGINT")
        self.command("backtrace\n", "main")
        self.type("signal SIGKILL\n")
        self.expect("rank 0 exited with status 1; the job ends when rank 1's gdb does")
        self.command("run\n", "rank 0 failed to start.*exited with code 01")
        self.type("quit\n")
        self.expect_status(1)

    def test_a_script_gets_the_terminal_back_from_a_gdb_that_is_killed(self):
        self.script("outer", f'{RUN} hang; echo "ended with $?"; read -r line; echo "then $line"')
        self.type("./outer\n")
        self.expect(PROMPT)
        self.type("shell echo gdb is $PPID\n")
        gdb = int(self.expect(rf"gdb is (\d+).*{PROMPT}")[1])
        self.type("run\n")
        pids = self.pids()
        os.kill(gdb, signal.SIGKILL)
        self.expect("ended with 137")
        self.type("more\n")
        self.expect("then more")
        wait_until(lambda: all(map(is_gone, pids)), "the ranks to end")

    def test_commands_can_be_piped_and_arguments_stay_whole(self):
        words = ["a b", "", "$HOME", "*", "it's", '"; echo no', "> file"]
        script = f'printf "<%s>" "$@"; echo; exec {PROBE}'
        launcher = self.start([RANKMESH, "run", "-n", 2, "--stdin", 1, "--wrap", GDB, "/bin/sh", "-c", script, "sh",
                               *words], stdin=subprocess.PIPE, cwd=self.files)
        launcher.popen.communicate(b"run\n", DEADLINE)
        self.assertLessEqual(set(sums(2)), set(self.output(launcher)))
        self.assertEqual(launcher.out.count("".join(f"<{word}>" for word in words)), 2, launcher.out)


unittest.main()
