"""Clocks and tables that the benchmark scripts share."""

import os
import subprocess
import sys
import time


def run_command(*arguments):
    """Run `shapeyard` as a whole process; return its seconds and its peak memory in MB."""
    command = [sys.executable, "-m", "shapeyard", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def command_seconds(*arguments):
    return run_command(*arguments)[0]


def least_seconds(function, repeats=3):
    """The quickest of a few calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def print_table(header, rows):
    """Print a Markdown table."""
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
