"""Starts SeaweedFS on a host that has only loopback, and runs the cases of object_store.cpp there."""

import json
import os
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "launchers"))
from harness import PROBE, Case, Host, need_namespaces, skip_all, wait_until

WEED = os.environ["WEED"]
KEY, SECRET = "reader", "a-secret-of-this-test"


class ObjectStore(Case):
    def test_the_cases(self):
        host, folder = Host(self, "store"), self.folder()
        identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        server = host.start([WEED, "server", "-ip=127.0.0.1", f"-dir={folder}", "-master.volumeSizeLimitMB=16",
                             "-volume.preStopSeconds=0", "-s3", f"-s3.config={folder}/s3.json"], TMPDIR=folder)
        self.addCleanup(server.popen.kill)
        wait_until(lambda: any(name.endswith(":8333") for name in host.listeners()) or server.popen.poll(), "SeaweedFS")
        self.assertIsNone(server.popen.poll(), server.err)
        self.output(host.start(["sh", "-c", 'echo s3.bucket.create -name data | "$0" shell -master=127.0.0.1:9333', WEED]))

        cases = host.start([PROBE, "--no-skip", "--test-suite=object store"], AWS_EC2_METADATA_DISABLED="true",
                           AWS_ENDPOINT_URL="http://127.0.0.1:8333", AWS_DEFAULT_REGION="us-east-1",
                           AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET, HOME=folder)
        self.assertEqual((cases.wait(), cases.err), (0, ""), cases.out)
        self.assertRegex(cases.out, r"test cases: +3 \| +3 passed")


if __name__ == "__main__":
    if not Path(WEED).is_file():
        skip_all("SeaweedFS is not installed; set RANKMESH_WEED to its program")
    need_namespaces()
    unittest.main()
