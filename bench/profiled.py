# SPDX-License-Identifier: MIT
"""A workload for yappi: parse some of the standard library, and print it back as source.

An argument says how many times.
"""

import argparse
import ast
import inspect
import sys
import textwrap

import yappi  # type: ignore

sources = [inspect.getsource(module) for module in (argparse, ast, inspect, textwrap)]
yappi.set_clock_type("cpu")
yappi.start()
for source in sources * int(sys.argv[1] if sys.argv[1:] else 3):
    ast.unparse(ast.parse(source))
yappi.stop()
