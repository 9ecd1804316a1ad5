# SPDX-License-Identifier: MIT
"""Makes a script from a seed: it warms a mode up, disturbs it, and does so again."""
import random
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

WRITES = ["write"] * 4 + ["writev", "writev", "send", "send nosignal", "sendto", "sendmsg",
                          "sendfile"]
RARE_WRITES = ["sendfile-position", "sendmmsg", "pwritev2", "syscall", "splice", "dprintf",
               "send more", "sendmsg nosignal", "write revocable", "by-handle"]
READS = ["read"] * 3 + ["recv", "readv", "recvfrom", "recvmsg", "read-chk", "recv-chk"]
RARE_READS = ["recvmmsg", "preadv2", "syscall", "recv peek", "recvmsg peek", "recv dontwait"]
WAITS = ["epoll_wait"] * 4 + ["epoll_pwait", "epoll_pwait2", "poll", "ppoll", "select", "pselect"]
BAD_CALLS = ["bad-count", "bad-vector", "bad-message"]
BAD_BUFFERS = ["bad-buffer", "protected"]
BAD_ADDRESSES = ["port-zero", "broadcast", "wrong-family", "short-address", "bad-address"]
NOTIFICATIONS = ["pipe", "eventfd", "eventfd_write", "fflush", "fprintf", "fwrite"]
PRIVILEGES = ["setuid", "setresuid", "setgid", "setgroups", "capset", "keep-caps", "no-new-privs",
              "bounding-set", "syscall-setresgid", "setns", "unshare-files", "unshare-thread"]


class Generator:
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.hot_slots = self.random.sample(range(8), self.pick(1, 2, 3, 8))

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def rarely(self, rare: str, usual: str = "", odds: int = 6) -> str:
        return rare if self.random.randrange(odds) == 0 else usual

    def up_to(self, limit: int) -> int:
        return self.random.randint(0, limit)

    def size(self, *edges: int) -> int:
        """Mostly small, and sometimes on either side of a limit."""
        edge = max(0, self.pick(0, *edges) + self.pick(-1, 0, 1))
        return self.pick(edge, self.up_to(5000), *[1 + self.up_to(300)] * 4)

    def context(self) -> str:
        return self.rarely(self.pick(*["thread "] * 4, *["handler "] * 3, "child ",
                                     "handler-child "), odds=5)

    def other_thread(self) -> str:
        return self.rarely("thread ", odds=4)

    def wait(self) -> str:
        return f"wait {self.rarely('1', '0')} {self.pick(*WAITS)}"

    def watch(self, slots: int | str) -> str:
        return (f"watch {slots} {self.pick('in', 'in', 'in out', 'out', '')} "
                f"{self.pick('', 'edge', 'one-shot')}")

    def warm_streams(self, has_headers: bool) -> list[str]:
        read = f"read 0-7 {self.pick(4096, 16384, 1000)} {self.pick(*READS)}"
        reply = f"write 0-7 {1 + self.up_to(400)} {self.pick(*WRITES)}"
        if has_headers:
            reply = f"write 0-7 {1 + self.up_to(200)} {self.pick('write', 'writev')} & {reply}"
            reply = self.rarely(f"option 0-7 1 cork & {reply} & option 0-7 0 cork", reply, 4)
        turn = [f"peer-send 0-7 {1 + self.up_to(200)}", self.wait(), "peer-read 0-7",
                f"{read} & {reply}"]
        lines = [f"connect 0-7 {self.pick('', '', 'accept', 'connect')} {self.rarely('inline')}"]
        if self.up_to(2) == 0:
            lines.append(f"connect {self.pick(*self.hot_slots)} "
                         f"{self.pick('small-buffer', 'small-window', 'nagle')}")
        trigger = self.pick("", "", "edge", "one-shot")
        (turn if trigger == "one-shot" else lines).append(f"watch 0-7 in {trigger}")
        self.stream_turn = "; ".join(turn)
        return lines + [f"{self.pick(20, 24, 30)}* {self.stream_turn}"]

    def disturb_streams(self) -> str:
        slot = self.pick(*self.hot_slots)
        spelling = self.rarely(self.pick(*RARE_WRITES), self.pick(*WRITES))
        write = f"{self.context()}write {slot} {self.size(16384, 16384, 70000)} {spelling}"
        spelling = self.rarely(self.pick(*RARE_READS), self.pick(*READS))
        read = f"{self.context()}read {slot} {self.pick(4096, self.size(16384))} {spelling}"
        send = f"peer-send {slot} {max(1, self.size(4096, 16384))}"
        look = f"peer-read {slot}"
        bad = self.pick(*BAD_CALLS, *[f"{call} {buffer}" for buffer in BAD_BUFFERS
                                      for call in ("{}", "{}v")])
        common = self.pick(
            write, write, f"{write}; {look}", read, f"{send}; {read}", send, look, self.wait(),
            f"{send}; {self.wait()}; {read}", f"{write}; {self.wait()}; {look}",
            f"2* {self.stream_turn}", self.stream_turn)
        rare = self.pick(
            f"{write}; {self.rarely(look + ' await', look, 3)}",
            f"{write}; notify {self.pick(*NOTIFICATIONS)}; peer-read 0-7",
            f"peer-end {slot} {self.pick('half', 'close', 'reset')}",
            f"peer-end {slot} {self.pick('close', 'reset')}; {write}; {self.wait()}; {write}",
            f"{write}; peer-end {slot} reset; {self.wait()}; {self.pick(read, write)}",
            f"{send}; peer-send {slot} urgent; {send}; {self.wait()}; {read}; {read}",
            f"read-urgent {slot}",
            f"{self.other_thread()}option {slot} {self.up_to(1)} "
            + self.pick("cork", "cork", "nodelay", "keepalive"),
            f"{self.other_thread()}shutdown {slot} {self.pick('read', 'write', 'both')}; {look}",
            f"{self.other_thread()}connect {slot} {self.pick('', 'accept', 'connect')}",
            f"query {slot} {self.pick('cork', 'nodelay', 'unread', 'mark')}",
            f"write {slot} {self.size()} {bad.format('write', 'write')}",
            f"{send}; {self.wait()}; read {slot} {self.size()} {bad.format('read', 'read')}",
            f"{self.pick(4, 12)}* peer-send 0-7 1; {self.wait()}; "
            f"write {slot} {self.pick(1000, 5000, 16384)} {self.pick(*WRITES)}",
            f"interrupted-writes {self.pick(5, 40)} {self.rarely('fork', odds=3)}",
            f"racing-close {slot}",
            f"timed-writes {self.pick(5, 40)}",
            f"{self.stream_turn}; reuse-unseen {slot}",
            f"{self.stream_turn}; {self.begin_reply(slot)}; {self.wait()}; unsent {slot}; "
            f"option {slot} 0 cork; {self.wait()}; unsent {slot}",
            f"write {slot} 20 write; {self.sleep()}; {look}",
            *[f"{self.disturb_descriptor(slot)}; {self.pick(look, write, read)}"] * 4)
        return self.rarely(rare, common, 3)

    def begin_reply(self, slot: int) -> str:
        return self.pick(f"write {slot} 9 send more", f"option {slot} 1 cork; write {slot} 9 write")

    def sleep(self) -> str:
        how = self.pick("", "nanosleep", "thrd_sleep", "semaphore", "sched_yield")
        return f"sleep {self.up_to(300)} {how}"

    def disturb_descriptor(self, slot: int) -> str:
        how = self.pick("", "", "close-range", "fclose", "syscall", "dup2")
        return self.pick(
            f"{self.other_thread()}close {slot} {how} {self.pick('', 'reuse')}",
            f"dup {slot} {self.pick('', 'fcntl', 'dup3', 'rights')}; swap {slot}",
            f"swap {slot}",
            f"blocking {slot} {self.up_to(1)} {self.pick('', 'ioctl')}",
            f"query {slot} {self.pick('error', 'flags')}",
            self.watch(slot))

    def warm_datagrams(self) -> list[str]:
        is_connected = self.up_to(2) == 0
        spelling = self.pick("sendto", "sendmsg", *["send", "write"] * is_connected)
        reply = f"udp-send 8 0-2 {1 + self.up_to(1231)} {spelling}"
        receive = f"udp-receive 8 2000 {self.pick('recvfrom', 'recvmsg')}"
        self.datagram_turn = "; ".join([*["udp-peer-send 8 0-2 30"] * 3, self.wait(),
                                        "udp-peer-read 0-2", *[f"{receive} & {reply}"] * 3])
        return [f"udp-open 8 {self.up_to(2)} {'connected' * is_connected}",
                f"udp-open 9 {self.up_to(2)} {self.pick('', 'connected')}",
                f"{self.pick(14, 20)}* {self.datagram_turn}"]

    def disturb_datagrams(self) -> str:
        slot, peer = self.pick(8, 8, 8, 9), self.up_to(2)
        spelling = self.pick(*["sendto"] * 4, "sendmsg", "sendmsg", "sendmmsg", "send", "write",
                             "writev")
        target = f"udp-send {slot} {peer}"
        send = f"{self.context()}{target} {self.size(1232, 1232, 65507)} {spelling}"
        receive = (f"{self.context()}udp-receive {slot} {self.size(2000)} "
                   + self.pick(*READS, *RARE_READS))
        look = "udp-peer-read 0-2"
        common = self.pick(
            send, send, f"{self.pick(3, 70)}* {target} {self.size(1232)} {spelling}", receive,
            f"udp-peer-send {slot} {peer} {self.size()}", look, self.wait(),
            f"{send}; {self.wait()}; {look}", f"2* {self.datagram_turn}", self.datagram_turn)
        rare = self.pick(
            f"{send}; {look} await",
            f"{send}; notify {self.pick(*NOTIFICATIONS)}; {look}",
            f"udp-peer-end {peer}",
            f"udp-peer-end {peer}; {send}; {self.wait()}; {send}; {self.wait()}; {send}",
            f"{target} {self.size()} {self.pick('sendto', 'sendmsg')} {self.pick(*BAD_ADDRESSES)}",
            f"{target} {self.size()} {self.pick('sendto', 'sendmsg')} {self.pick(*BAD_BUFFERS)}",
            f"{target} {self.size()} {self.pick(*BAD_CALLS)}",
            f"udp-receive {slot} 100 {self.pick(*BAD_CALLS, *BAD_BUFFERS)}",
            f"udp-open {slot} {peer} {self.pick('', 'connected')}",
            f"query {slot} unread",
            *[f"{self.disturb_descriptor(slot)}; {self.pick(look, send)}"] * 3)
        return self.rarely(rare, common, 3)

    def warm_packets(self) -> list[str]:
        self.packet_read = f"packet-read 2000 {self.pick(*READS)}"
        return ["packet-open", "packet-peer-send 60",
                f"{self.pick(20, 30, 45)}* {self.packet_read}"]

    def disturb_packets(self) -> str:
        read = f"packet-read {self.pick(2000, self.size())} {self.pick(*READS, *RARE_READS)}"
        common = self.pick(read, self.context() + read, f"packet-peer-send {self.up_to(40)}",
                           f"{1 + self.up_to(20)}* {self.packet_read}")
        rare = self.pick(f"{read} duplicate", f"packet-poll {self.pick('', 'select')}",
                         "packet-option; packet-read 2000 recvmsg",
                         f"packet-read 100 {self.pick(*BAD_CALLS)}")
        return self.rarely(rare, common)

    def warm_files(self) -> list[str]:
        return [f"file-open {self.up_to(1)}", "pread 0 16 4300", "pread 66000 16 50",
                "pread 132000 16 50"]

    def disturb_files(self) -> str:
        offset = self.pick(self.up_to(210000), max(0, 4096 * self.up_to(50) - self.up_to(40)))
        read = (f"{self.context()}pread {max(0, offset - self.up_to(100))} "
                f"{self.size(4096, 32768)} {self.pick(1, 1, 30)} {self.rarely('preadv')}")
        change = (f"file-change 0-1 {offset} {1 + self.size(4096, 70000)} "
                  + self.pick("overwrite", "overwrite", "truncate", "punch", "unlink"))
        reopen = (f"{self.other_thread()}file-open {self.up_to(1)} "
                  f"{self.pick('', 'dup2', 'unseen', 'ring')} {self.rarely('write-only')}")
        bad = f"pread {offset} {self.size()} 1 {self.pick(*BAD_BUFFERS, 'negative', 'read-only')}"
        return self.rarely(f"{reopen}; {read}", self.pick(read, read, f"{change}; {read}", bad), 12)

    def look_up(self, times: int) -> str:
        how = self.pick("", "", "lstat", "fstat", "access", "readlink")
        return f"look-up {self.up_to(4)} {times} {how} {self.rarely('relative')}"

    def tell_time(self, times: int) -> str:
        how = self.pick("mktime", "mktime", "localtime", "tzset",
                        "%s,%Z", "%Z,%s,%Z", "%9s,%Z", "%Z")
        return f"time {self.up_to(5)} {times} {how}"

    def warm_lookups(self) -> list[str]:
        return [f"tree {self.pick('', 'overlay')}", f"file-open {self.up_to(1)}",
                "look-up 0-4 200", "look-up 0 200 fstat", self.tell_time(200)]

    def disturb_lookups(self) -> str:
        change = (f"tree-change {self.up_to(4)} {self.up_to(4)} "
                  + self.pick("open", "append", "store", "store kept", "lease", "chmod", "unlink",
                              "rename", "link", "symlink"))
        reopen = f"file-open {self.up_to(1)} {self.pick('', 'dup2', 'unseen', 'ring')}"
        return self.pick(
            self.context() + self.look_up(self.pick(1, 200)), f"{change}; look-up 0-4 200",
            f"{change}; look-up 0-4 200 {self.pick('access', 'lstat')}",
            self.rarely(f"{reopen}; look-up 0 200 fstat", self.look_up(200)),
            self.tell_time(1), f"{self.tell_time(200)}; {self.tell_time(1)}",
            f"zone {self.up_to(3)}; {self.tell_time(1)}; zone 0; {self.tell_time(1)}")

    def disturb_process(self) -> str:
        return self.pick(
            *[f"privilege {self.pick(*PRIVILEGES)}"] * 4, "threads", "threads",
            self.sleep(),
            f"sleep {self.pick(100, 6000)} unseen",
            f"thread {self.wait()}",
            f"wait 0 {self.pick('epoll_wait', 'poll', 'ppoll', 'select')} bad-count",
            "wait 0 poll bad-vector",
            f"spawn {self.pick('posix_spawn', 'vfork', 'system')}",
            f"exec {self.pick('', 'execl', 'syscall')}")

    def ending(self) -> str:
        slot = self.pick(*self.hot_slots)
        return self.pick(
            "end", "end _exit", "end quick_exit", "end kill", "thread end", "handler end _exit",
            self.pick(f"write {slot} 100 write revocable; write {slot} 100 write revoked",
                      "udp-send 8 0 100 sendto revocable; udp-send 8 0 100 sendto revoked",
                      f"peer-send 0-7 9; wait 0 poll; read {slot} 100 read read-only"))

    def script(self, modes: list[str]) -> list[str]:
        """Returns lines that keep these modes busy, and sometimes do other work beside."""
        wanted = set(modes) | {self.rarely(self.pick("read", "batch", "udp", "packets"), "", 4)}
        has_headers = "coalesce" in modes or self.up_to(3) == 0
        every_family: list[tuple[set[str], Callable[[], list[str]], Callable[[], str]]] = [
            ({"read"}, self.warm_files, self.disturb_files),
            ({"paths"}, self.warm_lookups, self.disturb_lookups),
            ({"packets"}, self.warm_packets, self.disturb_packets),
            ({"udp"}, self.warm_datagrams, self.disturb_datagrams),
            ({"coalesce", "batch", "local"}, lambda: self.warm_streams(has_headers),
             self.disturb_streams),
        ]
        families = [(warm, disturb) for names, warm, disturb in every_family if names & wanted]
        lines = []
        for _ in range(self.pick(1, 1, 2)):
            for warm, _ in families:
                lines += warm()
            for _ in range(self.pick(3, 10, 30, 60)):
                disturb = self.pick(*families)[1]
                lines.append(self.pick(self.disturb_process, *[disturb] * 13)())
        return [" ".join(line.split()).replace(" ;", ";") for line in lines + [self.ending()]]


def generate(seed: str, modes: list[str]) -> list[str]:
    return Generator(seed).script(modes)
