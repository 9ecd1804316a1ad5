# SPDX-License-Identifier: MIT
"""Usage: clients.py http|https|idle PORT ROOT | redis PORT

Clients on loopback that check every response. Each round asks on all connections before it reads
any, so that the server's turns are busy.
"""

import http.client
import mmap
import os
import random
import resource
import socket
import ssl
import sys

BLOCK = 1 << 16

kind, port = sys.argv[1], int(sys.argv[2])
random.seed(int(os.environ.get("SEED", 1)))


def connect():
    if kind == "https":
        return http.client.HTTPSConnection("127.0.0.1", port, timeout=60,
                                           context=ssl._create_unverified_context())
    return http.client.HTTPConnection("127.0.0.1", port, timeout=60)


def contents():
    root = sys.argv[3]
    return {name: mmap.mmap(os.open(f"{root}/{name}", os.O_RDONLY), 0, prot=mmap.PROT_READ)
            for name in os.listdir(root)}


def matches(stream, expected):
    return all(stream.read(BLOCK) == expected[at:at + BLOCK]
               for at in range(0, len(expected), BLOCK)) and not stream.read()


def fetch(connections, names, files):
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
        assert response.status == 200 and matches(response, files[name]), name


def web():
    files = contents()
    small = sorted(name for name in files if int(name) < 1 << 20)
    connections = [connect() for _ in range(24)]
    for _ in range(200):
        fetch(connections, random.choices(small, k=len(connections)), files)
    fetch(connections, [max(files, key=int)] + small, files)


def idle():
    """By hand, since http.client takes longer than the server."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (11000, 11000))
    ending = b"\r\n\r\n" + contents()["1"][:]
    links = [socket.create_connection(("127.0.0.1", port), 60) for _ in range(10000)]
    for _ in range(6):
        for link in links:
            link.sendall(b"GET /1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        for link in links:
            response = b""
            while b"\r\n\r\n" not in response[:-1]:
                part = link.recv(4096)
                assert part
                response += part
            assert response.startswith(b"HTTP/1.1 200") and response.endswith(ending)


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


{"redis": redis, "idle": idle}.get(kind, web)()
