# SPDX-License-Identifier: MIT
"""The servers that the socket suite loads, and how each is configured."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import rig

# The files that a web server has. Each is named after its size.
SMALL, UNQUEUED, LARGE = 612, 20907, 1 << 20
FILE_SIZES = (SMALL, 8 << 10, UNQUEUED, 64 << 10, LARGE)


@dataclass(frozen=True)
class Site:
    folder: Path
    port: int
    back_end_port: int

    def configure(self, text: str) -> str:
        path = self.folder / "server.conf"
        path.write_text(text)
        return str(path)


@dataclass(frozen=True)
class Server:
    command: Callable[[Site], tuple[str, ...]]
    is_proxy: bool = False
    # Each is given the port: when the server has started, and when the client has connected.
    on_start: Callable[[int], None] = lambda port: None
    on_connect: Callable[[int], None] = lambda port: None


@dataclass(frozen=True)
class Instance:
    port: int
    pid: int


@contextmanager
def running(server: Server, prefix: tuple[str, ...],
            back_end_prefix: tuple[str, ...] = ()) -> Iterator[Instance]:
    """Starts a server under a prefix such as taskset. A proxy gets a back end of its own."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        for size in FILE_SIZES:
            (folder / str(size)).write_bytes(b"x" * size)
        back_end_port = 0
        if server.is_proxy:
            back_end_port = stack.enter_context(running(BACK_END, back_end_prefix)).port
        site = Site(folder, rig.free_port(), back_end_port)
        pid = stack.enter_context(rig.server(*prefix, *server.command(site), port=site.port))
        server.on_start(site.port)
        yield Instance(site.port, pid)


def nginx_command(site: Site, http: str, server: str, listen: str = "") -> tuple[str, ...]:
    temporary = " ".join(f"{name}_temp_path .;"
                         for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    path = site.configure(
        "daemon off; master_process off; pid nginx.pid; events { worker_connections 1000; } "
        f"http {{ {temporary} access_log off; sendfile on; keepalive_requests 1000000000; {http} "
        f"server {{ listen 127.0.0.1:{site.port} {listen}; root {site.folder}; {server} }} }}")
    return "nginx", "-p", str(site.folder), "-c", path, "-e", "stderr"


def nginx(directives: str = "") -> Server:
    return Server(lambda site: nginx_command(site, "", directives))


def nginx_tls_command(site: Site) -> tuple[str, ...]:
    key, certificate = site.folder / "key", site.folder / "certificate"
    rig.output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=localhost", "-keyout", str(key), "-out", str(certificate))
    return nginx_command(site, "", f"ssl_certificate {certificate}; ssl_certificate_key {key};",
                         "ssl")


def nginx_proxy(keep_alive: bool) -> Server:
    pool = "keepalive 64; keepalive_requests 1000000000;" if keep_alive else ""
    headers = 'proxy_http_version 1.1; proxy_set_header Connection "";' if keep_alive else ""
    return Server(lambda site: nginx_command(
        site, f"upstream back_end {{ server 127.0.0.1:{site.back_end_port}; {pool} }}",
        f"location / {{ proxy_pass http://back_end; {headers} }}"), is_proxy=True)


def haproxy(global_option: str = "") -> Server:
    """Confined as Debian's is, but with no log and no master process."""
    def command(site: Site) -> tuple[str, ...]:
        (site.folder / "jail").mkdir()
        return "haproxy", "-db", "-f", site.configure(f"""
            global
                chroot {site.folder}/jail
                user haproxy
                group haproxy
                maxconn 400
                {global_option}
            listen proxy
                mode http
                timeout connect 5s
                timeout client 50s
                timeout server 50s
                bind 127.0.0.1:{site.port}
                server back_end 127.0.0.1:{site.back_end_port}\n""")
    return Server(command, is_proxy=True)


def lighttpd_command(site: Site) -> tuple[str, ...]:
    return "lighttpd", "-D", "-f", site.configure(f"""
        server.document-root = "{site.folder}"
        server.bind = "127.0.0.1"
        server.port = {site.port}
        server.errorlog = "/dev/null"
        server.max-keep-alive-requests = 65535
        mimetype.assign = ("" => "text/html")\n""")


def apache_command(site: Site) -> tuple[str, ...]:
    modules = next(path for path in ("/usr/lib/apache2/modules", "/usr/lib64/httpd/modules")
                   if Path(path).is_dir())
    site.folder.chmod(0o755)
    return shutil.which("apache2") or "httpd", "-X", "-d", str(site.folder), "-f", site.configure(
        f"""LoadModule mpm_event_module {modules}/mod_mpm_event.so
        LoadModule authz_core_module {modules}/mod_authz_core.so
        ServerName localhost
        Listen 127.0.0.1:{site.port}
        User #65534
        Group #65534
        PidFile apache.pid
        ErrorLog /dev/null
        MaxKeepAliveRequests 0
        # A new file's tag is marked as weak for a second, which changes the length.
        FileETag None
        # With every worker busy, it would close connections that are kept alive.
        ThreadsPerChild 64
        MaxRequestWorkers 64
        DocumentRoot {site.folder}
        <Directory />
            AllowOverride All
        </Directory>\n""")


def redis_command(site: Site) -> tuple[str, ...]:
    return ("redis-server", "--bind", "127.0.0.1", "--port", str(site.port),
            "--dir", str(site.folder), "--save", "")


def ask_redis(port: int, *words: str) -> str:
    return rig.output("redis-cli", "-h", "127.0.0.1", "-p", str(port), *words)


def set_key(port: int) -> None:
    ask_redis(port, "set", "key", "x" * 100)


def save_in_background(port: int) -> None:
    if "started" not in ask_redis(port, "bgsave"):
        raise RuntimeError("redis refused BGSAVE")
    deadline = time.monotonic() + 20
    # redis clears this flag when it reaps the child.
    while "rdb_bgsave_in_progress:0" not in (status := ask_redis(port, "info", "persistence")):
        if time.monotonic() > deadline:
            raise RuntimeError("redis did not finish BGSAVE")
        time.sleep(0.02)
    if "rdb_last_bgsave_status:ok" not in status:
        raise RuntimeError("redis's BGSAVE failed")


def udp_echo(*options: str) -> Server:
    return Server(lambda site: (rig.program("datagrams"), str(site.port), *options))


NGINX_TLS = Server(nginx_tls_command)
FILE_SERVER = Server(lambda site: (rig.program("file_server"), str(site.port),
                                   str(site.folder / str(UNQUEUED))))
LIGHTTPD = Server(lighttpd_command)
APACHE = Server(apache_command)
REDIS = Server(redis_command, on_start=set_key)
REDIS_AFTER_BGSAVE = Server(redis_command, on_start=set_key, on_connect=save_in_background)
# It shares the client's CPU, so it is made cheap: a small file leaves in one packet.
BACK_END = nginx("sendfile off; open_file_cache max=8;")
