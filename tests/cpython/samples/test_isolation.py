# SPDX-License-Identifier: MIT
"""What a suite must not be able to do."""
import os
import socket
import unittest
from pathlib import Path


class Isolation(unittest.TestCase):
    def test_has_no_privilege(self) -> None:
        self.assertNotIn(0, [*os.getresuid(), *os.getresgid(), *os.getgroups()])
        status = Path("/proc/self/status").read_text()
        self.assertNotRegex(status, r"Cap\w+:\t0*[1-9a-f]")
        self.assertIn("NoNewPrivs:\t1", status)

    def test_has_its_own_namespaces(self) -> None:
        for outer in os.environ["OUTER_NAMESPACES"].split():
            self.assertNotEqual(os.readlink(f"/proc/self/ns/{outer.split(':')[0]}"), outer)

    def test_has_only_loopback(self) -> None:
        # A tunnel driver puts a device in every namespace, so ask which ones have a route.
        self.assertEqual(Path("/proc/net/route").read_text().splitlines()[1:], [])
        socket.create_server(("127.0.0.1", 0)).close()

    def test_writes_only_to_its_scratch_folder(self) -> None:
        Path("file").touch()
        Path("file").unlink()
        with self.assertRaisesRegex(OSError, "Read-only"):
            Path(os.environ["OPEN_FOLDER"], "file").touch()
