# SPDX-License-Identifier: MIT
"""Compares two runs of a script, step by step.

An observation is a dictionary. Each rule takes out of both the fields whose difference it can
account for, and what is left must be equal. To do so the rules follow what a mode may be holding:
output since the thread's last wait, a header, input that came after a wait, packets read ahead.
"""
from collections import Counter, defaultdict
from select import POLLERR, POLLHUP, POLLIN
from typing import NamedTuple

from allowances import Allowances
from script import Step

Observation = dict[str, str]

STREAM_SLOTS = 8
LONGEST_QUEUED_WRITE = 16384
LONGEST_QUEUED_DATAGRAM = 1232
MOST_READ_AHEAD = 32

# The kernel charges a send buffer by the packet, so what fits varies by this much in any run.
BUFFER_NOISE = 16384

DISCONNECTED = ("ECONNRESET", "EPIPE")
SENDS_QUEUE = {"wait", "sleep", "notify", "spawn", "exec", "interrupted-writes", "timed-writes",
               "reuse-unseen", "packet-poll"}
SENDS_HEADER = SENDS_QUEUE | {"write", "read", "close", "shutdown", "udp-send", "udp-receive"}


class Log(NamedTuple):
    steps: list[str]
    ending: list[str]  # the status, and then what each peer got in the end
    status: str


class Difference(NamedTuple):
    where: str
    native: str
    other: str

    def __str__(self) -> str:
        return f"{self.where}\n  native: {self.native}\n  mode:   {self.other}"


class Socket:
    """The counters are by thread."""

    def __init__(self) -> None:
        self.queued = Counter[str]()  # bytes written since that thread last had to send its queue
        self.arrived = Counter[str]()  # bytes and ends that the peer sent since its last wait
        self.has_read = Counter[str]()  # in its current turn
        self.udp_peer: int | None = None  # if it is connected
        self.peer_is_gone = False
        self.wrote_to_gone_peer = False
        self.was_queued_when_peer_went = False
        self.hidden_error: str | None = None  # "queued", then "due" once that write has been sent
        self.late_error_modes = ["batch"]
        self.is_edge_triggered = self.is_spent = False
        self.is_tiny = self.has_nagle = False
        self.was_reset_for_room = False
        self.fullest = self.longest_turn = 0


def parse(line: str) -> Observation:
    return dict(field.split("=") for field in line.split()[1:])


def count(result: str) -> int | None:
    """Returns None for an error."""
    return int(result) if result.isdigit() else None


def drop(fields: str, *observations: Observation) -> None:
    for observation in observations:
        for field in fields.split():
            observation.pop(field, None)


class Comparer:
    def __init__(self, allowances: Allowances) -> None:
        self.use = allowances.use
        self.slots: dict[int, Socket] = defaultdict(Socket)
        self.connections: dict[str, Socket] = {}
        # By thread: the socket and the size of its last call, if that was a write.
        self.header: dict[str, tuple[Socket, int]] = {}
        # By peer and thread: how many may be queued.
        self.datagrams: dict[int, Counter[str]] = defaultdict(Counter)
        self.may_be_overtaken: set[int] = set()
        self.gone_udp_peers: set[int] = set()
        self.packets_lost_at_exec = self.packets_were_lost = self.reads_before_option = 0
        self.thread = "main"
        self.was_killed = False

    def send_queue(self, is_wait: bool) -> None:
        for socket in self.slots.values():
            socket.queued.pop(self.thread, None)
            if socket.hidden_error and not socket.queued:
                socket.hidden_error = "due"
            if is_wait:
                socket.arrived[self.thread] = socket.has_read[self.thread] = 0
        for queued in self.datagrams.values():
            queued.pop(self.thread, None)

    def step(self, step: Step, native: Observation, other: Observation) -> None:
        self.thread = "thread" if step.context == "thread" else "main"
        is_child = "child" in step.context  # whose parent waits for it
        if step.verb == "write" and self.thread in self.header:
            socket = self.header[self.thread][0]
            if socket.peer_is_gone and socket is self.slots[step.numbers[0]]:
                socket.late_error_modes = ["batch", "coalesce"]
        if is_child or step.verb in SENDS_HEADER and "skipped" not in native:
            self.header.pop(self.thread, None)
        if is_child:
            self.send_queue(False)
        if "skipped" in native or "skipped" in other:
            return
        if step.verb in SENDS_QUEUE and not step.words & {"unseen", "bad-count", "bad-vector"}:
            self.send_queue(step.verb == "wait")
        rule = getattr(self, "on_" + step.verb.replace("-", "_"), None)
        if rule:
            rule(step, native, other)
        if is_child:
            self.send_queue(False)
            self.header.pop(self.thread, None)

    def on_connect(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]] = self.connections[native["connection"]] = Socket()
        socket.has_nagle = "nagle" in step.words
        socket.is_tiny = bool(step.words & {"small-buffer", "small-window"})

    def on_watch(self, step: Step, native: Observation, other: Observation) -> None:
        self.slots[step.numbers[0]].is_edge_triggered |= bool(step.words & {"edge", "one-shot"})

    def on_close(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]]
        socket.queued.clear()
        self.header = {thread: header for thread, header in self.header.items()
                       if header[0] is not socket}

    on_racing_close = on_reuse_unseen = on_close

    def on_interrupted_writes(self, step: Step, native: Observation, other: Observation) -> None:
        self.send_queue(True)

    on_timed_writes = on_interrupted_writes

    def on_unsent(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]]
        # What is queued has not reached the kernel, and nor has the push that follows it.
        if native != other and (
                any(held is socket for held, _ in self.header.values()) and self.use("late-header")
                or any(socket.queued.values()) and self.use("late-output", ["batch"])):
            drop("held", native, other)

    def on_write(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]]
        written = count(other["result"])
        if written:
            self.header[self.thread] = (socket, written)
            socket.queued[self.thread] += written if written <= LONGEST_QUEUED_WRITE else 0
            socket.longest_turn = max(socket.longest_turn, sum(socket.queued.values()))
        if socket.is_tiny:
            self.allow_full_buffer(socket, native, other)
        if socket.peer_is_gone or socket.was_reset_for_room:
            self.allow_late_write_error(socket, step, native, other)

    def allow_full_buffer(self, socket: Socket, native: Observation, other: Observation) -> None:
        socket.fullest = max(socket.fullest, int(native["backlog"]))
        excess = int(other["backlog"]) - socket.fullest
        if (socket.peer_is_gone or 0 < excess <= BUFFER_NOISE + socket.longest_turn
                and self.use("fuller-buffer", ["batch"]) or excess <= BUFFER_NOISE):
            drop("backlog", native, other)
        if all(each["result"].isdigit() or each["result"] in ("EAGAIN", "EFAULT")
               for each in (native, other)) and not socket.peer_is_gone:
            native["result"] = other["result"]
        self.note_reset_for_room(socket, other["result"] == "ECONNRESET")

    def note_reset_for_room(self, socket: Socket, is_reset: bool) -> None:
        if is_reset and socket.is_tiny and not socket.peer_is_gone:
            socket.was_reset_for_room |= self.use("fuller-buffer", ["batch"])

    def allow_late_write_error(self, socket: Socket, step: Step, native: Observation,
                               other: Observation) -> None:
        result = other["result"]
        if count(result):
            socket.wrote_to_gone_peer = True
            if native["result"] not in DISCONNECTED or socket.hidden_error == "due":
                return
            socket.hidden_error = "queued"
        elif not self.may_have_hidden_error(socket):
            return
        elif result in DISCONNECTED:
            signals = result == "EPIPE" and "nosignal" not in step.words
            if other.get("sigpipe") != ("1" if signals else None):
                return
        elif native["result"] not in DISCONNECTED:
            return
        if native != other and self.use("late-error", socket.late_error_modes):
            drop("result sigpipe", native, other)

    @staticmethod
    def may_have_hidden_error(socket: Socket) -> bool:
        return (socket.wrote_to_gone_peer or socket.was_queued_when_peer_went
                or socket.was_reset_for_room)

    def on_read(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]]
        socket.has_read[self.thread] += 1
        if native == other:
            return
        self.note_reset_for_room(socket, other["result"] == "ECONNRESET")
        results = {native["result"], other["result"]}
        if (self.may_have_hidden_error(socket) and len(results) == 2
                and (results & set(DISCONNECTED) or socket.was_reset_for_room)
                and self.use("late-error", socket.late_error_modes)):
            drop("first result", native, other)
        elif self.is_earlier_view(socket, native["first"], other["first"]):
            if self.use("early-input"):
                drop("first", native, other)

    def is_earlier_view(self, socket: Socket, native: str, other: str) -> bool:
        arrived = socket.arrived[self.thread]
        if other == "EAGAIN":
            return arrived > 0 and (count(native) or 0) <= arrived
        return bool(count(other)) and 0 < (count(native) or 0) - int(other) <= arrived

    def on_peer_send(self, step: Step, native: Observation, other: Observation) -> None:
        for thread in ("main", "thread"):
            self.slots[step.numbers[0]].arrived[thread] += count(native["result"]) or 0

    def on_peer_end(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]]
        socket.arrived.update(["main", "thread"])
        if "half" not in step.words:
            # Natively too, the peer may be missing what was sent with MSG_MORE.
            socket.was_queued_when_peer_went = native["missing"] != other["missing"] or (
                other["missing"] != "0" and any(socket.queued.values()))
            self.allow_stream_peer(socket, native, other)
            socket.peer_is_gone = True

    def on_peer_read(self, step: Step, native: Observation, other: Observation) -> None:
        self.allow_stream_peer(self.slots[step.numbers[0]], native, other)

    def allow_stream_peer(self, socket: Socket, native: Observation, other: Observation) -> None:
        # Retransmissions make the number of packets vary in any run, so this is only counted.
        if native.pop("packets") != other.pop("packets"):
            self.use("packet-boundaries")
        is_timed = any([native.pop("timed", None), other.pop("timed", None)])
        self.note_reset_for_room(socket, other["end"] == "reset" != native["end"])
        if socket.was_reset_for_room and other["end"] == "reset":
            drop("missing end", native, other)
        elif is_timed and "awaited" not in other and "index" not in other:
            # A clean end must still come after all the bytes.
            if other["end"] != "clean" or other["missing"] == "0":
                drop("missing end", native, other)
        elif self.may_be_missing(socket, native, other, is_timed):
            drop("missing", native, other)

    def may_be_missing(self, socket: Socket, native: Observation, other: Observation,
                       is_timed: bool) -> bool:
        extra = int(other["missing"]) - int(native["missing"])
        header = sum(size for held, size in self.header.values() if held is socket)
        queued = sum(socket.queued.values())
        if native["end"] == other["end"] == "reset" and (extra <= 0 or is_timed):
            return True  # a reset discards what the kernel has not sent yet
        if self.was_killed:
            has_input = any(socket.has_read.values())
            if has_input and (native["end"], other["end"]) == ("clean", "reset"):
                if self.use("lost-on-kill", ["batch"]):
                    native["end"] = "reset"
                    return is_timed or extra <= queued + header
            return (0 < extra <= queued and self.use("lost-on-kill", ["batch"])
                    or 0 < extra <= header and other["end"] == "reset"
                    and self.use("lost-header"))
        if other["end"] != "open" or "awaited" in other:
            return False
        return (0 < extra <= header and self.use("late-header")
                or 0 < extra <= queued + header and self.use("late-output", ["batch"])
                or extra != 0 and socket.has_nagle and self.use("packet-boundaries"))

    def on_wait(self, step: Step, native: Observation, other: Observation) -> None:
        if native == other:
            return
        for slot, socket in self.slots.items():
            events = [int(each.get(str(slot), "0"), 16) for each in (native, other)]
            changed = events[0] ^ events[1]
            self.note_reset_for_room(socket, bool(changed & events[1] & POLLHUP))
            read_by_others = sum(socket.has_read.values()) - socket.has_read[self.thread]
            # Such a report spends a one-shot registration, or an edge.
            if changed and (read_by_others and changed == POLLIN & events[1]
                            or socket.is_spent and not events[1]):
                socket.is_spent = socket.is_edge_triggered
                if self.use("early-input"):
                    drop(str(slot), native, other)
                continue
            if not changed or not (self.may_have_hidden_error(socket) or self.is_refused(socket)):
                continue
            # select() shows an error as readiness, and an edge comes when the error does.
            is_vague = (step.words & {"select", "pselect"} or socket.is_edge_triggered
                        or socket.was_reset_for_room)
            allowed = POLLERR | (POLLHUP if socket.was_queued_when_peer_went else 0)
            if (is_vague or not changed & ~allowed) and self.use_late_error(slot):
                drop(str(slot), native, other)

    def use_late_error(self, slot: int) -> bool:
        return self.use("late-error",
                        self.slots[slot].late_error_modes if slot < STREAM_SLOTS else ["udp"])

    def on_query(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]]
        self.note_reset_for_room(socket, other["result"] == "ECONNRESET")
        if (native != other and "error" in step.words
                and (self.may_have_hidden_error(socket) or self.is_refused(socket))
                and self.use_late_error(step.numbers[0])):
            drop("result", native, other)

    def on_shutdown(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]]
        if "read" not in step.words:
            self.on_close(step, native, other)
        if (native != other and self.may_have_hidden_error(socket)
                and "ENOTCONN" in (native["result"], other["result"])
                and self.use("late-error", socket.late_error_modes)):
            drop("result", native, other)

    def on_udp_open(self, step: Step, native: Observation, other: Observation) -> None:
        socket = self.slots[step.numbers[0]] = Socket()
        socket.udp_peer = step.numbers[1] if "connected" in step.words else None

    def is_refused(self, socket: Socket) -> bool:
        return socket.udp_peer in self.gone_udp_peers

    def on_udp_send(self, step: Step, native: Observation, other: Observation) -> None:
        socket, peer = self.slots[step.numbers[0]], int(native["peer"])
        sent = count(other["result"])
        if sent is not None:
            if set(self.datagrams[peer]) - {self.thread}:
                self.may_be_overtaken.add(peer)
            if sent <= LONGEST_QUEUED_DATAGRAM:
                self.datagrams[peer][self.thread] += 1
        if not self.is_refused(socket):
            return
        if other["result"] == "ECONNREFUSED":
            socket.hidden_error = None
        if (native != other and "ECONNREFUSED" in (native["result"], other["result"])
                and self.use("late-error", ["udp"])):
            drop("result", native, other)

    def on_udp_receive(self, step: Step, native: Observation, other: Observation) -> None:
        if (native.get("refused") != other.get("refused")
                and self.is_refused(self.slots[step.numbers[0]])
                and self.use("late-error", ["udp"])):
            drop("refused", native, other)

    def on_udp_peer_read(self, step: Step, native: Observation, other: Observation) -> None:
        self.allow_udp_peer(step.numbers[0], native, other)

    def on_udp_peer_end(self, step: Step, native: Observation, other: Observation) -> None:
        self.allow_udp_peer(step.numbers[0], native, other)
        self.gone_udp_peers.add(step.numbers[0])

    def allow_udp_peer(self, peer: int, native: Observation, other: Observation) -> None:
        extra = int(other["missing"]) - int(native["missing"])
        may_be_held = self.was_killed or "awaited" not in other and "index" not in other
        if (may_be_held and 0 < extra <= sum(self.datagrams[peer].values())
                and self.use("lost-on-kill" if self.was_killed else "late-output", ["udp"])):
            drop("missing", native, other)
        if (other["overtaken"] != "0" and peer in self.may_be_overtaken
                and self.use("late-output", ["udp"])):
            drop("overtaken", native, other)
        if not extra:
            self.may_be_overtaken.discard(peer)

    def on_packet_open(self, step: Step, native: Observation, other: Observation) -> None:
        self.packets_lost_at_exec = self.packets_were_lost = self.reads_before_option = 0

    def on_exec(self, step: Step, native: Observation, other: Observation) -> None:
        self.packets_lost_at_exec += MOST_READ_AHEAD
        self.packets_were_lost = True
        for self.thread in ("main", "thread"):
            self.send_queue(True)
        self.header.clear()

    def on_packet_option(self, step: Step, native: Observation, other: Observation) -> None:
        self.reads_before_option = self.reads_before_option or MOST_READ_AHEAD

    def on_packet_read(self, step: Step, native: Observation, other: Observation) -> None:
        if "older" not in native or "older" not in other:
            return
        is_stranger = "duplicate" in step.words or "child" in step.context
        out_of_reach = self.packets_lost_at_exec + MOST_READ_AHEAD * is_stranger
        if 0 < int(other["older"]) <= out_of_reach and self.use("read-ahead"):
            drop("older", native, other)
        self.packets_lost_at_exec = 0
        if (native["control"] != other["control"] == "0" and self.reads_before_option
                and self.use("read-ahead")):
            drop("control", native, other)

    def on_packet_poll(self, step: Step, native: Observation, other: Observation) -> None:
        if (native["result"] != other["result"] == "0" and self.packets_were_lost
                and self.use("read-ahead")):
            drop("result", native, other)

    def on_threads(self, step: Step, native: Observation, other: Observation) -> None:
        if other["flushers"] == "1" and self.use("extra-thread"):
            drop("flushers", native, other)

    on_privilege = on_threads


def compare_endings(comparer: Comparer, native_lines: list[str],
                    other_lines: list[str]) -> Difference | None:
    """Takes the lines from the status on."""
    for native_line, other_line in zip(native_lines, other_lines):
        native, other = parse(native_line), parse(other_line)
        if native_line.startswith("ended"):
            comparer.was_killed = other["status"] == "SIGKILL"
        elif native_line.startswith("connection"):
            comparer.allow_stream_peer(comparer.connections[native["index"]], native, other)
        else:
            comparer.allow_udp_peer(int(native["index"]), native, other)
        if native != other:
            return Difference("at the end", native_line, other_line)
    return None


def compare(steps: list[Step], native: Log, other: Log,
            allowances: Allowances) -> Difference | None:
    """Returns the first difference that is not allowed, or None."""
    comparer = Comparer(allowances)
    for index, (step, *lines) in enumerate(zip(steps, native.steps, other.steps)):
        where = f"step {index + 1}: {step.text}"
        if index == len(other.steps) - 1 and other.status != native.status:
            if (other.status == "SIGSEGV" and step.words & {"revoked", "read-only"}
                    and step.verb != "pread" and allowances.use("unmapped-buffer")):
                return None
            return Difference(where, lines[0], f"{lines[1]}, and then status={other.status}")
        observations = [parse(line) for line in lines]
        if observations[0].keys() - observations[1].keys() & {"result", "first", "missing"}:
            return Difference(where, *lines)
        comparer.step(step, *observations)
        if observations[0] != observations[1]:
            return Difference(where, *lines)
    if len(native.steps) != len(other.steps) or len(native.ending) != len(other.ending):
        return Difference("at the end", *(f"{len(run.steps)} steps, and then status={run.status}"
                                          for run in (native, other)))
    return compare_endings(comparer, native.ending, other.ending)
