"""Timing a whole process, and naming the machine that it ran on."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str

    @property
    def summary(self):
        return json.loads(self.output)


def measure(*command, **options):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{errors.read()[-3000:]}")
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Measured(seconds, usage.ru_utime + usage.ru_stime, peak, output.read())


def empcurate(*arguments):
    return measure(sys.executable, "-m", "empcurate", *arguments, "--json")


def table(header, rows):
    """Print a Markdown table a row at a time, so that a long run shows what it has."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (
            f"{c:,.3g}"
            if isinstance(c, float) and c < 1000
            else f"{c:,.0f}"
            if not isinstance(c, str)
            else c
            for c in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((x.partition(": ")[2] for x in lines if "model name" in x), platform.processor())
    print(f"{os.cpu_count()} cores of {name}, Python {platform.python_version()}")


def fastest_precision():
    """A setting for `train`, on a processor that multiplies in bfloat16."""
    info = Path("/proc/cpuinfo")
    return ["bf16=true"] if info.exists() and "amx_bf16" in info.read_text() else []
