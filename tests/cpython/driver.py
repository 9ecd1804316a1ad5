# SPDX-License-Identifier: MIT
"""Usage: driver.py SIGNS_FILE REGRTEST_ARGUMENT...

Runs CPython's tests in this process, and then records the signs that a mode is still active in it.
"""
import ctypes
import os
import re
import runpy
import signal
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

COUNT_CALLS = 1000  # see pass.c
IPPROTO_UDPLITE = 136


def hook_sees_calls() -> bool:
    syscall = ctypes.CDLL(None).syscall
    before: int = syscall(COUNT_CALLS)
    os.stat("/")
    after: int = syscall(COUNT_CALLS)
    return 0 < before < after


def catches(number: int) -> bool:
    status = Path("/proc/self/status").read_text(errors="replace")
    return bool(int(re.findall(r"SigCgt:\s*(\w+)", status)[0], 16) >> number - 1 & 1)


def signs() -> Iterator[str]:
    for _ in range(1000):  # the table is mapped only for a process that asks
        os.getpid()
    maps = Path("/proc/self/maps").read_text(errors="replace")
    yield from set(re.findall(r"/([^/\n]+)$", maps, re.MULTILINE))  # the names of files
    if "anon_inode:bpf-map" in maps:
        yield "the daemon's table"
    if "BYSYSCALL_IO" in os.environ:
        yield f"BYSYSCALL_IO={os.environ['BYSYSCALL_IO']}"
    if hook_sees_calls():
        yield "calls through the hook"
    if catches(signal.SIGSYS):
        yield "a SIGSYS handler"


def hide_missing_udplite() -> None:
    """test_socket assumes that the kernel has it, and its failing threads then derail regrtest."""
    try:
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM, IPPROTO_UDPLITE).close()
    except OSError:
        vars(socket).pop("IPPROTO_UDPLITE", None)


if __name__ == "__main__":
    signs_file = Path(sys.argv.pop(1))
    hide_missing_udplite()
    try:
        runpy.run_module("test", run_name="__main__")
    finally:
        signs_file.write_text("\n".join(signs()))
