# SPDX-License-Identifier: MIT
"""Usage: workloads.py NAME

Work that a mode must bypass. CPython's tests give some modes none, so these show that nothing in
the tests' isolation makes a mode stand aside.
"""
import os
import select
import socket
import sys
import tempfile
import time

TURNS = 300
PEERS = 8


def identity() -> None:
    for _ in range(1000):
        os.getpid()


def hot_path() -> None:
    for _ in range(100):
        for _ in range(200):
            os.access("/usr/bin", os.X_OK)
        time.sleep(0.01)


def hot_file() -> None:
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(b"x" * 65536)
        for _ in range(10000):
            os.pread(file.fileno(), 64, 0)


def streams() -> None:
    """An event loop that answers with a header and a body, and finds every socket ready."""
    header, body = b"header", b"body" * 100
    with socket.create_server(("127.0.0.1", 0)) as listener, select.epoll() as loop:
        clients = [socket.create_connection(listener.getsockname()) for _ in range(PEERS)]
        servers = {each.fileno(): each for each, _ in (listener.accept() for _ in clients)}
        for server in servers.values():
            server.setblocking(False)
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            loop.register(server, select.EPOLLIN)
        for _ in range(TURNS):
            for client in clients:
                client.send(b"request")
            for number, _ in loop.poll():
                servers[number].recv(64)
                servers[number].send(header)
                servers[number].send(body)
            loop.poll(0)
            for client in clients:
                client.recv(len(header + body), socket.MSG_WAITALL)


def conversation() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as near, listener.accept()[0] as far:
            for _ in range(10 * TURNS):
                near.send(b"request")
                far.send(far.recv(64))
                near.recv(64)


def datagrams() -> None:
    server, client = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    with server, client, select.epoll() as loop:
        server.bind(("127.0.0.1", 0))
        client.connect(server.getsockname())
        server.setblocking(False)
        loop.register(server, select.EPOLLIN)
        for _ in range(TURNS):
            for _ in range(PEERS):
                client.send(b"request")
            loop.poll()
            for _ in range(PEERS):
                server.sendto(b"reply", server.recvfrom(64)[1])
            loop.poll(0)
            for _ in range(PEERS):
                client.recv(64)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
