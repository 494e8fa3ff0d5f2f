"""A short run of the benchmark's attach-and-quit cycles: one of each kind."""

import sys

from harness import SOURCE, STACKTOP, Case, need_sampling, need_tool

sys.path.append(str(SOURCE / "bench"))

from cycles import KINDS, run_cycles  # noqa: E402


class AttachCycles(Case):
    def test_a_loaded_server_fails_no_request_and_gains_no_descriptor(self):
        need_sampling()
        need_tool("redis-server")
        need_tool("redis-benchmark")
        outcome = run_cycles(STACKTOP, len(KINDS), self.dir)
        self.assertGreater(outcome.requests, 0)
        self.assertEqual(outcome.failed_requests, 0)
        self.assertEqual({server.descriptors for server in outcome.servers},
                         {outcome.servers[0].descriptors})
