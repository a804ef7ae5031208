"""The wall time and memory of a command, as its user would meet them."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil

ROOT, BIN = Path(__file__).resolve().parents[1], Path(sys.executable).parent


@dataclass(frozen=True)
class Cost:
    seconds: float
    gib: float
    """The peak, over the process and its children together."""
    output: str

    def __str__(self):
        return f"{self.seconds:.1f} s" + (f", {self.gib:.2f} GiB" if self.gib else "")


def timed(program, *arguments, cwd=ROOT, memory=False):
    with TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([BIN / program, *arguments], cwd=cwd, stdout=out, stderr=errors)
        while memory and process.poll() is None:
            peak = max(peak, _resident(process))
            time.sleep(0.2)
        code, seconds = process.wait(), time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if code:
            raise subprocess.SubprocessError(errors.read()[-2000:])
        return Cost(seconds, peak / 2**30, out.read())


def _resident(process):
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0


def median(measure, times=3):
    return sorted((measure() for _ in range(times)), key=lambda cost: cost.seconds)[times // 2]
