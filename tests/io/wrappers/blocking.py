# SPDX-License-Identifier: MIT
"""Prints each function that x86-64 glibc exports and that may block, by reading its code.

Usage: blocking.py LIBC EXEMPT

A function may block if it makes one of the syscalls below, or refers to a function that may. Calls
through tables cannot be followed, so those into stdio's and NSS's are listed, with a few more.
EXEMPT has patterns of the names at which the search stops.
"""
import re
import subprocess
import sys
from bisect import bisect_right
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

SYSCALLS = """
    read readv preadv2 write writev pwritev2 sendfile splice tee vmsplice copy_file_range
    accept accept4 connect sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg
    poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2 futex
    nanosleep clock_nanosleep pause rt_sigsuspend rt_sigtimedwait wait4 waitid sched_yield
    flock msgsnd msgrcv semop semtimedop mq_timedsend mq_timedreceive
    fsync fdatasync sync syncfs msync sync_file_range syslog""".split()
CALLS_UNSEEN = """
    __uflow __underflow __overflow __wuflow __wunderflow __woverflow _IO_sgetn
    fflush fputs fputws_unlocked fwrite __nss_lookup __nss_lookup_function
    flockfile lckpwdf lockf mtx_lock tcdrain""".split()
# The program may wait on these for long. Where libc calls them, it is on its own locks.
ONLY_FOR_PROGRAMS = ["pthread_mutex_lock", "pthread_rwlock_rdlock", "pthread_rwlock_wrlock",
                     "flockfile"]
UNDECLARED = re.compile(r"_IO_(?!getc$|putc$)|"
                        r"__(?!.*_chk$|isoc|xpg_|getdelim|w?(u|under|over)flow)")

Graph = dict[int, set[int]]


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, check=True, input=given, stdout=subprocess.PIPE,
                          text=True).stdout


def syscall_numbers() -> set[int]:
    source = "#include <sys/syscall.h>\n" + " ".join(f"SYS_{name}" for name in SYSCALLS)
    return set(map(int, output_of("cc", "-E", "-P", "-", given=source).split()))


def read_code(libc: str) -> tuple[set[int], Graph]:
    """Returns the functions that make such a syscall, and each function's callers."""
    frames = output_of("readelf", "--debug-dump=no-follow-links,frames", libc)
    starts = sorted(int(start, 16) for start in re.findall(r"FDE .* pc=(\w+)", frames))
    numbers, makers = syscall_numbers(), set[int]()
    callers: Graph = defaultdict(set)
    constants: dict[str, int | None] = {}
    for line in output_of("objdump", "-d", "--no-show-raw-insn", libc).splitlines():
        found = re.match(r" +(\w+):\t(\w+) *(\S*)", line)
        if not found:
            continue
        function = starts[bisect_right(starts, int(found[1], 16)) - 1]
        source, _, target = found[3].partition(",")
        if found[2] == "syscall" and constants.get("%eax") in numbers:
            makers.add(function)
        elif found[2] == "xor" and source == target:
            constants[target] = 0
        elif found[2] == "mov":
            constants[target] = (int(source[1:], 16) if source.startswith("$")
                                 else constants.get(source))
        elif re.fullmatch(r"(call|j\w+) [0-9a-f]+", f"{found[2]} {found[3]}"):
            callers[starts[bisect_right(starts, int(found[3], 16)) - 1]].add(function)
        elif found[2] == "lea" and (address := re.search(r"# (\w+) ", line)):
            callers[int(address[1], 16)].add(function)
    return makers, callers


def main() -> None:
    libc = sys.argv[1]
    exempt = re.sub(r"#.*", "", Path(sys.argv[2]).read_text()).split()
    exports = [(name, int(address, 16), is_default and version != "GLIBC_PRIVATE")
               for address, name, is_default, version in re.findall(
                   r"(\w+) [TW] (\w+)@(@?)(\S+)", output_of("nm", "-D", libc))]
    stops = {address for name, address, _ in exports
             if any(fnmatchcase(name, pattern) for pattern in exempt)}
    leaves = {address for name, address, _ in exports if name in ONLY_FOR_PROGRAMS}
    makers, callers = read_code(libc)
    waiting = list(makers | {address for name, address, _ in exports if name in CALLS_UNSEEN})
    blocking = set[int]()
    while waiting:
        function = waiting.pop()
        if function not in blocking and function not in stops:
            blocking.add(function)
            waiting += [] if function in leaves else callers[function]
    print(*sorted(name for name, address, is_public in exports
                  if is_public and address in blocking and not UNDECLARED.match(name)), sep="\n")


if __name__ == "__main__":
    main()
