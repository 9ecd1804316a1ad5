# SPDX-License-Identifier: MIT
"""A workload for yappi: parse some of the standard library, and print it back as source."""

import argparse
import ast
import inspect
import textwrap

import yappi  # type: ignore

sources = [inspect.getsource(module) for module in (argparse, ast, inspect, textwrap)]
yappi.set_clock_type("cpu")
yappi.start()
for source in sources * 3:
    ast.unparse(ast.parse(source))
yappi.stop()
