"""Opens reports of real runs in headless Chromium."""

import json
import re
import shutil
import unittest
import urllib.parse
from pathlib import Path

from recorded import GOLDEN, QueryCase, recorded, run, skip_all

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!-- & `${x}`"
WAITING, COMPUTING, PATH = "ee9a4d", "7fb0dc", "000000"


def browser():
    """The page is a local file. Chromium looks up no name, and gets no network at all if this user can arrange that."""
    apart = ["unshare", "--net"] if run(["sh", "-c", "unshare --net true"]).returncode == 0 else []
    return [*apart, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
            "--disable-component-update", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr", "--window-size=1280,900"]


class Report(QueryCase):
    def look_at(self, folder):
        _, page = self.report(folder)
        script = Path(__file__).with_name("inspect_page.js").read_text()
        page.write_bytes(page.read_bytes() + f"<script>{script}</script>".encode())
        result = run([*browser(), f"--user-data-dir={self.folder()}", "--dump-dom", page.as_uri()], HOME=self.folder())
        self.assertNotRegex(result.stderr, "CONSOLE.*(Uncaught|Content Security)")
        seen = re.search(r"SEEN (\S+) SEEN</body>", result.stdout)
        self.assertTrue(seen, result.stderr)
        return json.loads(urllib.parse.unquote(seen[1]))

    def test_a_slow_rank_among_4_and_64(self):
        for ranks in (4, 64):
            seen = self.look_at(recorded("slow_rank", ranks))
            # So many ranks may well be short of cores too.
            self.assertRegex(seen["findings"], r"(?m)rank 2 made the others wait \d\d% of the run, mostly in solve$")
            self.assert_has(seen, ranks=[str(rank) for rank in range(ranks)], culprits=["2"], warnings=[], loaded=0,
                            overflows=False, zooms=True, resets=True, measures=["bytes", "who made whom wait"],
                            slowSteps=["2"], regions=["solve", "assemble"],
                            headings=["Advice", "Step times", "Top kernels and regions", "Collectives and messages",
                                      "Where each rank's time went", "Timeline and critical path", "Communication",
                                      "CPU and memory"])
            self.assertEqual(seen["collectives"][0], ["allreduce", "2"])
            self.assertTrue(all(seen["timeline"][colour] > 1000 for colour in (WAITING, COMPUTING, PATH)))
            self.assertEqual([colours > 2 for colours in seen["otherCanvases"]], [True] * 5)
            self.assertTrue(any(tip.startswith("rank 2: computing\nsolve\n") for tip in seen["tips"]), seen["tips"])

    def test_names_stay_text(self):
        folder = self.folder() / "<b>traces"
        shutil.copytree(recorded("markup", 4), folder)
        (folder / "rank-3.json").rename(folder / "<i>.json")
        (folder / "<i>.json").write_text((folder / "<i>.json").read_text()[:-30])
        seen = self.look_at(folder)
        self.assertTrue(seen["finding"].endswith(f"mostly in {MARKUP}"), seen["finding"])
        self.assertTrue(any(MARKUP in tip for tip in seen["tips"]), seen["tips"])
        self.assertRegex(seen["warnings"][0], "<b>traces/<i>.json ends early")
        self.assertEqual((seen["title"], {"img", "b"} & set(seen["tags"])), ("rankmesh report", set()))

    def test_a_long_trace_makes_a_short_page(self):
        _, page = self.report(recorded("flood", 2))
        self.assertIn('"coarse":true', page.read_text())
        self.assertLess(page.stat().st_size, 4e6)

    def test_one_rank_alone(self):
        self.assert_has(self.look_at(GOLDEN / "rank-1.json"), ranks=["1"], measures=[], otherCanvases=[])


if __name__ == "__main__":
    if not shutil.which("chromium"):
        skip_all("chromium is not installed")
    unittest.main()
