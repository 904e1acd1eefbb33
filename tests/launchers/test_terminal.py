"""`rankmesh run` on a terminal, typed into an interactive shell."""

import os
import shlex
import signal
import sys
import termios
import unittest

from harness import is_gone, state_of, wait_until
from shell import CTRL_C, CTRL_Z, Shell

READER = 'echo "pid $$"; [ $RANK = 0 ] || exec sleep 600; while read -r line; do echo "got $line"; done'


class Terminal(Shell):
    def test_a_prompt_shows_at_once_and_stays_with_its_answer(self):
        self.script("app", """if [ $RANK = 0 ]; then
  printf 'Name? '; read -r name; echo > answered; read -r go < spoken; echo "hello $name"
else
  read -r go < answered; echo aside; sleep 0.1; echo > spoken
fi""")
        self.type("mkfifo answered spoken; $R run -n 2 --prefix ./app\n")
        self.expect(r"\[0\] Name\? ")
        self.type("Ada\n")
        self.expect_status(0)
        self.assertEqual(self.rows()[1:4], ["[0] Name? Ada", "[1] aside", "[0] hello Ada"])

    def test_a_bar_shows_at_once_and_never_mixes_with_lines(self):
        self.script("app", r"""if [ $RANK = 0 ]; then
  printf '\r10%%' >&2; read -r go < first; printf '\r90%%' >&2; read -r go < second; printf ' done\n' >&2
else
  read -r go < speak; echo a whole line
fi""")
        self.type("mkfifo first second speak; $R run -n 2 --prefix ./app\n")
        for shown, fifo in ((r"\[0\] 10%", "speak"), (r"a whole line.*\[0\] 10%", "first"), ("90%", "second")):
            self.expect(shown)
            (self.files / fifo).write_text("\n")
        self.expect_status(0)
        self.assertEqual(self.rows()[1:3], ["[1] a whole line", "[0] 90% done"])

    def test_the_farms_bar_shows_while_it_runs(self):
        self.type("$R run -n 2 $P slow-farm\n")
        self.expect(r"\] \d{1,3}/1000 ")
        (self.files / "enough").touch()
        self.expect_status(0)
        self.assertRegex(self.rows()[1], r"\[#{20}\] 1000/1000 ")

    def test_a_job_that_outlives_its_reader_still_takes_ctrl_c(self):
        self.script("app", "[ $RANK = 0 ] || exec sleep 600; stty raw -echo; kill -KILL $$")
        self.type("$R run -n 2 --min-ranks 1 ./app\n")
        self.expect("rank 0 was killed by signal 9.*the job goes on without it")
        self.type(CTRL_C)
        self.expect_status(130)

    def test_slow_lines_stay_whole(self):
        self.script("app", "for line in 1 2 3; do for piece in 1 2 3; do printf $RANK; sleep 0.03; done; echo .; done")
        self.type("$R run -n 4 ./app\n")
        self.expect_status(0)
        rows = [row for row in self.rows()[1:] if row[:1].isdigit()]
        self.assertEqual(sorted(row for row in rows if row.endswith(".")), sorted(["000.", "111.", "222.", "333."] * 3))
        self.assertLessEqual({row for row in rows if not row.endswith(".")}, {"0", "00", "000"})

    def test_a_background_job_stops_for_input_and_takes_none(self):
        self.script("app", READER)
        self.script("outer", "$R run -n 2 ./app; true")
        for command in ("$R run -n 2 ./app", "./outer"):
            self.type(f"{command} &\n")
            self.expect("Stopped")
            self.type("echo for the $((1 + 1))nd shell\n")
            self.expect("for the 2nd shell.*shell> ")
            self.bring_to_foreground([])
            self.type("one\n")
            self.expect("got one")
            self.type(CTRL_C)
            self.expect_status(130)

    def test_ctrl_z_fg_and_bg(self):
        self.script("app", READER)
        self.script("outer", "$R run -n 2 ./app; true")
        for command in ("$R run -n 2 ./app", "$R run -n 2 ./app | cat", "./outer"):
            self.type(f"{command}\n")
            pids = self.pids()
            for word in ("one", "two"):
                self.type(f"{word}\n")
                self.expect(f"got {word}")
                self.type(CTRL_Z)
                self.expect("Stopped")
                self.expect_status(128 + signal.SIGTSTP)
                wait_until(lambda: all(state_of(pid) == "T" for pid in pids), "the ranks to stop")
                self.type("bg\n")
                self.expect("Stopped")
                self.bring_to_foreground(pids)
            self.type(CTRL_Z)
            self.expect("Stopped.*shell> ")
            self.type("kill %%\n")
            wait_until(lambda: all(map(is_gone, pids)), "the ranks to end")
            self.type("wait; echo all $((1 + 1))\n")
            self.expect("all 2.*shell> ")

    def test_a_job_that_reads_nothing_goes_on_in_the_background_and_leaves_typing_alone(self):
        self.script("app", 'echo "pid $$"; until [ -e enough ]; do sleep 0.02; done')
        self.type("$R run -n 2 ./app\n")
        pids = self.pids()
        self.type(CTRL_Z)
        self.expect("Stopped.*shell> ")
        self.type("bg\n")
        wait_until(lambda: "T" not in map(state_of, pids), "the ranks to go on")
        self.expect("shell> ")
        self.bring_to_foreground(pids)
        self.type("echo typed $((1 + 1)) early\n")
        (self.files / "enough").touch()
        self.expect("typed 2 early")

    def test_ctrl_c_comes_once_and_ends_a_loop(self):
        self.script("app", """import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
if os.environ["RANK"] == "0" and sys.argv[1] == "asks":
    input()
print("pid", os.getpid())
signal.sigwait({signal.SIGINT})
print("again" if signal.sigtimedwait({signal.SIGINT}, 0.1) else "once")""", f"{sys.executable} -S")
        for habit in ("asks", "quiet"):
            loop = f"for turn in 1 2; do $R run -n 2 ./app {habit}; done"
            for command in (loop, f"bash -c {shlex.quote(loop)}"):
                self.type(f"{command}\n" + ("\n" if habit == "asks" else ""))
                self.pids()
                self.type(CTRL_C)
                self.expect("once.*once")
                self.expect_status(130)

    def test_rank_0_has_the_terminal_and_gives_it_back(self):
        self.script("app", 'stty -echo < /dev/tty; printf "Word: "; read -r word < /dev/tty; stty echo < /dev/tty\n'
                           'echo "${#word} letters"')
        self.script("outer", '$R run -n 1 ./app < /dev/null; read -r line; echo "then $line"')
        self.type("./outer\n")
        self.expect("Word: ")
        self.type("sesame\n")
        self.expect("6 letters")
        self.type("more\n")
        self.expect("then more")
        self.assertNotIn("sesame", self.text)

    def test_another_rank_gets_the_terminal(self):
        self.script("app", """[ $RANK = 1 ] && printf 'Name? '; read -r name && echo "hello $name"; exec cat""")
        self.type("$R run -n 3 --prefix --stdin 1 ./app\n")
        self.expect(r"\[1\] Name\? ")
        self.type("Ada\n")
        self.expect(r"\[1\] hello Ada")
        self.type(CTRL_C)
        self.expect_status(130)

    def test_ctrl_c_ends_a_loop_if_it_kills_a_wrapper(self):
        self.script("app", 'echo "pid $$"; exec sleep 600')
        self.script("outer", "for turn in 1 2; do $R run -n 2 --wrap 0:env ./app; done", "/bin/bash")
        self.type("./outer\n")
        self.pids()
        self.type(CTRL_C)
        self.expect("stopped by signal 2")
        self.expect_status(130)

    def test_a_failed_job_waits_for_the_wrapper_at_the_terminal(self):
        self.script("app", "[ $RANK = 0 ] && exit 7; exec sleep 600")
        self.script("debugger", 'read -r line; sleep 1.2; echo "got $line"')
        self.type("$R run -n 3 --grace 1ms --stdin 1 --wrap 1:./debugger ./app\n")
        self.expect("rank 0 exited with status 7; the job ends when rank 1's ./debugger does")
        self.type("one\n")
        self.expect("got one")
        self.expect_status(7)

    def test_a_wrapper_that_is_killed_leaves_the_terminal_as_it_was(self):
        self.script("debugger", "stty -echo; kill -KILL $$")
        self.script("outer", '$R run -n 1 --wrap 0:./debugger true; echo "ended with $?"; read -r line')
        self.type("./outer\n")
        self.expect("ended with 137")
        self.assertTrue(termios.tcgetattr(self.device)[3] & termios.ECHO)

    def test_a_pager_gets_the_terminal_after_rank_0(self):
        self.script("app", 'read -r line; echo "$line"; read -r go < over')
        self.script("pager", 'read -r line; echo "page $line"; read -r key < /dev/tty; echo "key $key"; echo > over')
        self.type("mkfifo over; $R run -n 1 ./app | ./pager\none\n")
        self.expect("page one")
        self.type("q\n")
        self.expect("key q")
        self.expect("shell> ")

    def test_input_reaches_a_rank_that_blocks_or_ignores_sigttin(self):
        self.script("app", "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
                           "print('got', input())", f"{sys.executable} -S")
        self.type("$R run -n 1 ./app\none\n")
        self.expect("got one.*shell> ")
        self.type("$R run -n 1 ./app > answer; cat answer\nagain\n")
        self.expect("got again.*shell> ")
        self.type('echo "got $($R run -n 1 timeout 60 head -n 1)"\ntwo\n')
        self.expect("got two")

    def test_tostop_holds_back_a_background_job(self):
        self.type("stty tostop; $R run -n 1 printf re%s sult &\n")
        self.expect("Stopped")
        self.assertNotIn("result", self.text)
        self.type("fg\n")
        self.expect("result")

    def test_ranks_follow_the_size_of_the_window(self):
        self.script("app", "trap 'stty size <&2' WINCH; stty size <&2; while :; do sleep 0.02; done")
        self.type("$R run -n 2 --prefix ./app\n")
        self.expect("24 196.*24 196")
        self.resize(30, 100)
        self.expect(r"\[0\] 30 96.*\[1\] 30 96|\[1\] 30 96.*\[0\] 30 96")

    def test_without_a_shell_ctrl_z_is_dropped(self):
        self.script("app", READER)
        self.type("exec $R run -n 2 ./app\n")
        pids = self.pids()
        self.type(CTRL_Z + "one\n")
        self.expect("got one")
        self.type(CTRL_C)
        self.expect("stopped by signal 2")
        wait_until(lambda: all(map(is_gone, [self.shell, *pids])), "the job to end")

    def test_a_hang_up_ends_the_job_unless_it_is_under_nohup(self):
        self.script("app", 'echo "pid $$" > /proc/$SHELL_ID/fd/1; until [ -e enough ]; do sleep 0.02; done; touch $1')
        self.type("export SHELL_ID=$$; nohup $R run -n 2 --grace 1ms ./app kept &\n")
        kept = self.pids()
        self.type("$R run -n 2 ./app lost\n")
        pids = self.pids()
        os.kill(self.shell, signal.SIGHUP)
        wait_until(lambda: all(map(is_gone, pids)), "the ranks to end")
        (self.files / "enough").touch()
        wait_until(lambda: all(map(is_gone, kept)), "the job under nohup")
        self.assertTrue((self.files / "kept").exists())
        self.assertFalse((self.files / "lost").exists())


unittest.main()
