# SPDX-License-Identifier: MIT
"""Checks, with nm, that the dependencies among the built objects run one way.

Usage: layers.py SOURCE BUILD circles FOLDER...   no circle among the objects in these folders
       layers.py SOURCE BUILD layers              each object uses only the layers below its own
       layers.py SOURCE BUILD links PROGRAM FOLDER...   it holds no code from any other folder

An object depends on another if it leaves a symbol undefined that the other defines. A name that
libc defines means libc's function, even where a wrapper of ours has that name too. To offer a hook
to a higher layer, give it a weak definition, which that layer overrides.
"""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

IO = "libbysyscall/io/"

# The longest prefix of an object's path gives its layer.
LAYER_OF_PREFIX = {
    "common/": "common",
    "daemon/": "daemon",
    "libbysyscall/core/": "core",
    "libbysyscall/preload/": "preload",
    "libbysyscall/raw/": "raw",
    IO: "io base",
    IO + "socket/": "io socket",
    IO + "file/": "io modes",
    IO + "paths/": "io modes",
    IO + "tcp/": "io modes",
    IO + "udp/": "io modes",
    IO + "packets/": "io modes",
    IO + "local/": "io modes",
    IO + "events.o": "io events",
    IO + "routing.o": "io events",
    IO + "wrap/": "io wrap",
    IO + "setup.o": "io wrap",
}

# A layer may use itself, the one that it rests on, and whatever that one may use.
RESTS_ON = {
    "daemon": "common",
    "core": "common",
    "preload": "core",
    "raw": "core",
    "io base": "core",
    "io socket": "io base",
    "io modes": "io socket",
    "io events": "io modes",
    "io wrap": "io events",
}


@dataclass
class Symbols:
    needed: set[str]
    strong: set[str]
    weak: set[str]
    local: set[str]

    def offered(self) -> set[str]:
        return self.strong | self.weak

    def defined(self) -> set[str]:
        return self.offered() | self.local


Objects = dict[str, Symbols]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_symbols(files: list[Path], *options: str) -> list[Symbols]:
    found = {str(file): Symbols(set(), set(), set(), set()) for file in files}
    for line in output_of("nm", "--portability", "--print-file-name", *options,
                          *found).splitlines():
        file, _, rest = line.rpartition(": ")
        versioned_name, kind = rest.split()[:2]
        symbols, name = found[file], versioned_name.partition("@")[0]
        if kind in "Uwv":
            symbols.needed.add(name)
        elif kind in "WV":
            symbols.weak.add(name)
        elif kind.isupper() or kind == "i":
            symbols.strong.add(name)
        else:
            symbols.local.add(name)
    return list(found.values())


def names_in_libc() -> set[str]:
    libc = re.findall(r"/\S*/libc\.so\.6", output_of("ldd", "/bin/sh"))[0]
    return read_symbols([Path(libc)], "--dynamic")[0].offered()


def read_objects(source: Path, build: Path, folders: list[str]) -> Objects:
    """Starts from the sources, since a build may still hold the objects of files that moved."""
    objects: Objects = {}
    for folder in folders:
        files = (source / folder).glob("**/*.[cS]")
        names = sorted(str(file.relative_to(source).with_suffix(".o")) for file in files)
        # Some files are for another architecture.
        built = [name for name in names if (build / name).exists()]
        if not built:
            sys.exit(f"no object is built from {folder}/")
        objects.update(zip(built, read_symbols([build / name for name in built])))
    return objects


def uses(objects: Objects) -> Iterator[tuple[str, str, list[str]]]:
    """Yields each user, a symbol that it needs, and the objects that define the symbol."""
    libc = names_in_libc()
    definers: dict[str, list[str]] = {}
    for definer, symbols in objects.items():
        for name in symbols.offered():
            definers.setdefault(name, []).append(definer)
    for user, symbols in objects.items():
        for name in sorted((symbols.needed - libc) & definers.keys()):
            yield user, name, definers[name]


def find_circles(objects: Objects) -> Iterator[str]:
    graph: dict[str, dict[str, list[str]]] = {name: {} for name in objects}
    for user, name, definers in uses(objects):
        defaults = [definer for definer in definers if name in objects[definer].weak]
        for definer in defaults or definers:
            graph[user].setdefault(definer, []).append(name)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = list(zip(circle, circle[1:]))
        yield "a circle:" + "".join(
            f"\n  {user} uses {', '.join(graph[user][used])} of {used}" for user, used in steps
        )
        user, used = min(steps, key=lambda step: len(graph[step[0]][step[1]]))
        del graph[user][used]


def layer_of(name: str) -> str:
    prefixes = [prefix for prefix in LAYER_OF_PREFIX if name.startswith(prefix)]
    return LAYER_OF_PREFIX[max(prefixes, key=len)] if prefixes else "no layer"


def may_use(layer: str, other: str) -> bool:
    return layer == other or (layer in RESTS_ON and may_use(RESTS_ON[layer], other))


def find_wrong_directions(objects: Objects) -> Iterator[str]:
    yield from (f"{name} is in no layer" for name in objects if layer_of(name) == "no layer")
    for user, name, definers in uses(objects):
        if not any(may_use(layer_of(user), layer_of(definer)) for definer in definers):
            used = definers[0]
            yield f"{user} ({layer_of(user)}) uses {name} of {used} ({layer_of(used)})"


def find_borrowed(objects: Objects, program: Path, folders: list[str]) -> Iterator[str]:
    own = [name for name in objects if name.startswith(tuple(f"{folder}/" for folder in folders))]
    linked = read_symbols([program])[0].defined()
    if not linked:
        sys.exit(f"{program} is stripped")
    foreign = linked.difference(names_in_libc(), *(objects[name].defined() for name in own))
    for name, symbols in objects.items():
        if borrowed := sorted(symbols.offered() & foreign):
            yield f"{program.name} links {', '.join(borrowed)} of {name}"


def main() -> None:
    source, build = map(Path, sys.argv[1:3])
    everything = ["common", "daemon", "libbysyscall"]
    match sys.argv[3:]:
        case ["circles", *folders]:
            faults = find_circles(read_objects(source, build, folders))
        case ["layers"]:
            faults = find_wrong_directions(read_objects(source, build, everything))
        case ["links", program, *folders]:
            faults = find_borrowed(
                read_objects(source, build, everything), build / program, folders
            )
        case _:
            sys.exit(__doc__)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
