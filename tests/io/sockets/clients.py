# SPDX-License-Identifier: MIT
"""Usage: clients.py http|https|idle PORT ROOT | redis PORT

Clients on loopback that check every response. Each round asks on all connections before it reads
any, so that the server's turns are busy.
"""

import hashlib
import http.client
import os
import random
import resource
import socket
import ssl
import sys

kind, port = sys.argv[1], int(sys.argv[2])
random.seed(int(os.environ.get("SEED", 1)))


def connect():
    if kind == "https":
        return http.client.HTTPSConnection("127.0.0.1", port, timeout=60,
                                           context=ssl._create_unverified_context())
    return http.client.HTTPConnection("127.0.0.1", port, timeout=60)


def digest(stream):
    total = hashlib.md5()
    for block in iter(lambda: stream.read(1 << 20), b""):
        total.update(block)
    return total.digest()


def fetch(connections, names, sums):
    for connection, name in zip(connections, names):
        try:
            connection.request("GET", "/" + name)
        except (ConnectionError, ssl.SSLError):
            pass
    for connection, name in zip(connections, names):
        try:
            response = connection.getresponse()
        # A reload closes idle connections. Nothing may be cut short, though.
        except (ConnectionError, ssl.SSLError, http.client.ResponseNotReady):
            assert os.environ.get("RELOADING")
            connection.close()
            connection.request("GET", "/" + name)
            response = connection.getresponse()
        assert response.status == 200 and digest(response) == sums[name], name


def web(count, rounds, large):
    root = sys.argv[3]
    sums = {name: digest(open(f"{root}/{name}", "rb")) for name in os.listdir(root)}
    small = sorted(name for name in sums if int(name) < 1 << 20)
    connections = [connect() for _ in range(count)]
    for _ in range(rounds):
        fetch(connections, random.choices(small if large else small[:1], k=count), sums)
    if large:
        fetch(connections, [max(sums, key=int)] + small, sums)


def redis():
    links = [socket.create_connection(("127.0.0.1", port), 60) for _ in range(20)]
    files = [link.makefile("rb") for link in links]
    for turn in range(300):
        values = [[random.randbytes(random.choice([5, 100, 3000] * 100 + [1 << 20]))
                   for _ in range(random.randint(1, 5))] for _ in links]
        for index, link in enumerate(links):
            link.sendall(b"".join(b"*3\r\n$3\r\nSET\r\n$2\r\n%02d\r\n$%d\r\n%s\r\nGET %02d\r\n"
                                  % (index, len(value), value, index) for value in values[index]))
        for index, file in enumerate(files):
            for value in values[index]:
                expected = b"+OK\r\n$%d\r\n%s\r\n" % (len(value), value)
                assert file.read(len(expected)) == expected
        if turn == 200:
            links[0].sendall(b"BGSAVE\r\n")
            assert files[0].readline().startswith(b"+Background")


if kind == "redis":
    redis()
elif kind == "idle":
    resource.setrlimit(resource.RLIMIT_NOFILE, (11000, 11000))
    web(10000, 6, False)
else:
    web(24, 200, True)
