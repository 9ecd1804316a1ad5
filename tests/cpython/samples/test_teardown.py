# SPDX-License-Identifier: MIT
"""A failing syscall breaks this suite outside its one case."""
import os
import unittest


class Teardown(unittest.TestCase):
    def test_unaffected(self) -> None:
        pass

    @classmethod
    def tearDownClass(cls) -> None:
        os.getsid(0)
