# SPDX-License-Identifier: MIT
"""Usage: gates.py PID. Succeeds if the process has a gate open, and so uses its fast path."""

import os
import struct
import sys

MAGIC = struct.pack("Q", 0xb75ca11f3c9e0a02)

memory = os.open(f"/proc/{sys.argv[1]}/mem", os.O_RDONLY)
line = next(line for line in open(f"/proc/{sys.argv[1]}/maps")
            if "libbysyscall" in line and " rw" in line)
start, end = (int(word, 16) for word in line.split()[0].split("-"))
data = os.pread(memory, end - start, start)
pointer, size = struct.unpack_from("QQ", data, data.index(MAGIC) + 24)
gates, = struct.unpack("Q", os.pread(memory, 8, pointer))
sys.exit(not any(os.pread(memory, size - 8, gates)))
