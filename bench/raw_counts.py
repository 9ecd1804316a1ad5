# SPDX-License-Identifier: MIT
"""Usage: raw_counts.py BUILD_DIR

Prints a Markdown table of the instructions that a call takes under --raw and --hook.
tests/vm/bench runs it in a guest with one CPU, where a nanosecond is an instruction.
"""

import rig
from raw import HOOKED, RAW

TURNS = "100000"
ROWS = (("`getpid`, natively", (), "inline_getpid"),
        ("under `--raw`", RAW, "inline_getpid"),
        ("a hook that answers", HOOKED, "inline_getpid"),
        ("with a `puts` that never runs", ("env", "NAME_LIBC=1", *HOOKED), "inline_getpid"),
        ("by way of libc", ("env", "USE_LIBC=1", *HOOKED), "inline_getpid"),
        ("`getuid`, natively", (), "getuid"),
        ("a hook that passes it", HOOKED, "getuid"))


def main() -> None:
    rig.start_daemon("--calls", "pid")
    print("| Call | Instructions |\n| --- | --- |")
    for label, prefix, call in ROWS:
        count = rig.numbers(*prefix, rig.program("calls"), call, "--turns", TURNS)[0]
        print(f"| {label} | {count:,.0f} |")
    rig.stop_daemon()


if __name__ == "__main__":
    main()
