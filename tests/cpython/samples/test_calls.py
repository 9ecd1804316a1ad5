# SPDX-License-Identifier: MIT
"""Cases that a failing syscall breaks in each of the ways that regrtest reports."""
import os
import unittest


class Calls(unittest.TestCase):
    def test_unaffected(self) -> None:
        os.stat("/")

    def test_fails(self) -> None:
        os.getsid(0)

    def test_fails_in_subtest(self) -> None:
        with self.subTest():
            os.getsid(0)

    def test_skips(self) -> None:
        try:
            os.getsid(0)
        except OSError:
            self.skipTest("no getsid")

    def test_fails_natively(self) -> None:
        self.assertRaises(OSError, os.getsid, 0)
