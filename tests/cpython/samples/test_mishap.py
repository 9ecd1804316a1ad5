# SPDX-License-Identifier: MIT
"""Under a preload, does what MISHAP says."""
import os
import signal
import unittest


class Mishap(unittest.TestCase):
    def test_unaffected(self) -> None:
        pass

    def test_mishap(self) -> None:
        mishap = os.environ["MISHAP"] if "LD_PRELOAD" in os.environ else None
        if mishap == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if mishap == "hang":
            signal.pause()
        # Runs share no files, but the name of a run's log ends with its number.
        attempt = os.readlink("/proc/self/fd/1").removesuffix(".log")[-1]
        self.assertNotIn(attempt, mishap or "")
