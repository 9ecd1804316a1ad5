# SPDX-License-Identifier: MIT
"""--io paths in a container whose image is an overlay, and with the same files and no overlay."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import rig
from confined import broker
from paths import PATHS, STAMPS, WITH_PATHS, Prefix
from rig import Result, in_turns, speedup
from servers import nginx, running

WORDPRESS = rig.BUILD / "bench/wordpress/usr/share/wordpress"
SITE = "/var/www/html"
DATABASE = "/run/wordpress.sock"

CONFIGURATION = f"""<?php
foreach (['DB_NAME' => 'site', 'DB_USER' => 'root', 'DB_PASSWORD' => '',
          'DB_HOST' => 'localhost:{DATABASE}', 'WP_HOME' => 'http://localhost',
          'WP_SITEURL' => 'http://localhost', 'WP_HTTP_BLOCK_EXTERNAL' => true,
          'DISABLE_WP_CRON' => true] as $name => $value)
    define($name, $value);
$table_prefix = 'wp_';
function wp_mail() {{}}
require_once ABSPATH . 'wp-settings.php';
"""
INSTALL = f"""$database = new mysqli('localhost', 'root', '', '', 0, '{DATABASE}');
$database->query('create database site');
define('WP_INSTALLING', true);
require '{SITE}/wp-load.php';
add_filter('pre_http_request', fn() => new WP_Error());
require '{SITE}/wp-admin/includes/upgrade.php';
wp_install('Benchmark', 'admin', 'admin@example.org', false);"""


@contextmanager
def roots() -> Iterator[tuple[Path, Path]]:
    """Yields an image's folder, and an overlay of it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        image, upper, work, merged = (Path(name, part) for part in ("image", "up", "work", "root"))
        for folder in image / "etc", upper, work, merged:
            folder.mkdir(parents=True)
        shutil.copytree("/usr/share/zoneinfo", image / "usr/share/zoneinfo", symlinks=True)
        (image / "etc/localtime").symlink_to("/usr/share/zoneinfo/Europe/London")
        if WORDPRESS.exists():
            site = image / SITE.lstrip("/")
            shutil.copytree(WORDPRESS, site, symlinks=True)
            (site / "wp-config.php").write_text(CONFIGURATION)
        rig.output(*container(image), "true")  # this makes the mount points
        rig.output("mount", "-t", "overlay", "-o",
                   f"index=off,lowerdir={image},upperdir={upper},workdir={work}", "-", str(merged))
        try:
            yield image, merged
        finally:
            rig.output("umount", "--lazy", str(merged))


def container(root: Path) -> Prefix:
    """The programs and their libraries are the machine's, to keep the image small."""
    shared = ("/bin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share/perl",
              "/etc/php", "/etc/passwd", "/etc/group", "/etc/alternatives", "/run", str(rig.BUILD))
    return ("bwrap", "--unshare-pid", "--die-with-parent", "--bind", str(root), "/",
            "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--unsetenv", "TZ",
            "--chdir", "/", *(word for path in shared for word in ("--bind-try", path, path)))


@contextmanager
def started(*argv: str, socket: str) -> Iterator[None]:
    """Runs a server on a Unix socket for the length of a block."""
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 30
            while not Path(socket).exists():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{argv} did not start")
                time.sleep(0.05)
            yield
        finally:
            process.terminate()
            Path(socket).unlink(missing_ok=True)


@contextmanager
def database() -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir="/run") as folder, started(
            "mariadbd", "--no-defaults", "--user=root", f"--datadir={folder}", "--skip-networking",
            "--skip-grant-tables", f"--socket={DATABASE}", socket=DATABASE):
        yield


def front_page_time(port: int) -> float:
    start = time.perf_counter_ns()
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", "/", headers={"Host": "localhost"})
        page = connection.getresponse().read()
    if b"Hello world!" not in page:
        raise RuntimeError(f"WordPress did not send its front page: {page[:300]!r}")
    return time.perf_counter_ns() - start


@contextmanager
def site(name: str, *prefix: str) -> Iterator[rig.Measurement]:
    socket, settings = f"/run/{name}.sock", Path(f"/run/{name}.conf")
    settings.write_text(f"error_log = /dev/null\n[site]\nlisten = {socket}\nuser = root\n"
                        "pm = static\npm.max_children = 1\nclear_env = no\n"
                        f"php_admin_value[open_basedir] = {SITE}:/tmp\n")
    php = str(max(Path("/usr/sbin").glob("php-fpm*")))
    web = nginx(f"location / {{ fastcgi_pass unix:{socket}; fastcgi_param REQUEST_METHOD GET; "
                "fastcgi_param SERVER_NAME localhost; fastcgi_param REQUEST_URI /; "
                f"fastcgi_param SCRIPT_FILENAME {SITE}/index.php; }}")
    with started(*prefix, php, "-FRy", str(settings), socket=socket), running(web, ()) as server:
        yield partial(front_page_time, server.port)


def wordpress() -> Iterator[Result]:
    if not WORDPRESS.exists():
        print("WordPress is not unpacked, so its rows are left out", file=sys.stderr)
        return
    with broker(*WITH_PATHS), roots() as (image, merged), database():
        rig.output(*container(image), "php", "-r", INSTALL)
        for label, root in (("WordPress with `open_basedir`, in an image", merged),
                            ("with no overlay", image)):
            with ExitStack() as stack:
                sides = [stack.enter_context(site(name, *container(root), *prefix))
                         for name, prefix in (("native", ()), ("ours", PATHS))]
                in_turns(20, *sides)
                native, ours = in_turns(50, *sides)
                yield speedup(label, native, ours, 1.12,
                              "WordPress in a container, --io paths" if root == merged else None)


def time_stamps() -> Iterator[Result]:
    def cost(root: Path, *prefix: str) -> rig.Measurement:
        return lambda: rig.wall_time(*container(root), *prefix, "perl", "-e", STAMPS)

    with broker(*WITH_PATHS), roots() as (image, merged):
        native, ours, plain_native, plain_ours = in_turns(
            7, *(cost(root, *prefix) for root in (merged, image) for prefix in (("env",), PATHS)))
    gain = plain_native / plain_ours
    yield speedup("the Perl loop, in an image", native, ours, round(0.9 * gain, 2))
    yield speedup("with no overlay", plain_native, plain_ours)


BENCHMARKS = (wordpress, time_stamps)
