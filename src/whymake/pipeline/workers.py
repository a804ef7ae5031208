"""One process for each job, forked from a server that has done the slow imports once.

A crash or a leak stays in its own process. The server only imports and never computes, so it
holds no OpenMP or BLAS threads that a fork would break.
"""

import errno
import gc
import multiprocessing
import multiprocessing.connection
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import multiprocessing.util
import os
import resource
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from whymake.pipeline import signals
from whymake.spec.errors import StudyError
from whymake.spec.lazy import resolve
from whymake.spec.progress import reported

# A threaded BLAS adds up in an order that depends on the number of threads.
_ONE_THREAD = (
    *("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("OMP_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
)
RARELY = 100_000
"""New objects between searches for garbage. At Python's usual pace, searches are a fifth of the
time that an import takes."""
STOPPED = "The run was stopped before it finished."
_LONGEST_TMPDIR = 64
"""In bytes. The server's socket lies two levels down, and its path must fit in about 100."""
_context = multiprocessing.get_context("forkserver")
_lock = threading.Lock()
_started, _stopped = threading.Event(), threading.Event()
_running: set[BaseProcess] = set()


class JobFailed(Exception):
    """The message is all that the user needs to see."""


class Died(JobFailed):
    """The job's process was killed or crashed, and not because the run was stopped."""


def start(preload: Iterable[str]) -> None:
    """Start the server, which imports these modules in the background."""
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    # A child imports its parent's main script, here all of Snakemake, unless that has this name.
    sys.modules["__main__"].__spec__ = ModuleSpec("__main__", None)
    _context.set_forkserver_preload(["whymake.pipeline.server", __name__, *preload])
    with _lock, _safe_path():
        if len(os.fsencode(usual := tempfile.gettempdir())) > _LONGEST_TMPDIR:
            tempfile.tempdir = "/tmp"
            multiprocessing.util.get_temp_dir()
            tempfile.tempdir = usual
        multiprocessing.resource_tracker.ensure_running()  # First, for it lets signals through.
        with signals.held():
            multiprocessing.forkserver.ensure_running()


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep a study's `random.py` from standing in for Python's, but not in the user's rules."""
    if _started.is_set() or "PYTHONSAFEPATH" in os.environ:
        yield
        return
    _started.set()
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        del os.environ["PYTHONSAFEPATH"]


def call(function: str, *args: Any, name: str, log: Path, threads: int) -> None:
    """Run `module:function` in a process of its own, with its output in `log`."""
    receiver, sender = _context.Pipe(duplex=False)
    process = _context.Process(target=_child, args=(function, args, name, log, threads, sender))
    with receiver:
        with _lock, sender:
            _launch(process, name)
        try:
            failure = receiver.recv()
        except EOFError:
            multiprocessing.connection.wait([process.sentinel])
            with _lock:
                raise _exit_error(name, process.exitcode, log) from None
        finally:
            _running.discard(process)
    if failure:
        raise JobFailed(failure)


def stop() -> None:
    """End the jobs under way. They have stored nothing yet, so nothing is left half done."""
    _stopped.set()
    for process in _running.copy():
        process.terminate()


def explain(error: BaseException, name: str, log: Path | None = None) -> str:
    """An exception as a line or two for the user."""
    if isinstance(error, StudyError | JobFailed):
        return str(error)
    if isinstance(error, MemoryError):
        return f"`{name}` ran out of memory. Free some, or run fewer jobs at once with `--cores 1`."
    if isinstance(error, OSError) and error.errno:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        where = f" (`{error.filename}`)" if error.filename and not full else ""
        return f"`{name}` failed: {os.strerror(error.errno)}{where}. Put that right and run again."
    last = str(error).strip().rpartition("\n")[2]
    details = f"\nThe details are in {log}." if log else ""
    return f"`{name}` failed with {type(error).__name__}: {last}{details}"


def _launch(process: BaseProcess, name: str) -> None:
    """This waits for the server's imports, during which the run may be stopped."""
    try:
        process.start()
    except (EOFError, ConnectionError):
        # The signal that ended the server may still be on its way here.
        ended = f"`{name}` could not start: Python ended while it loaded whymake's packages."
        raise JobFailed(STOPPED if _stopped.wait(1) else ended) from None
    _running.add(process)
    if _stopped.is_set():
        process.terminate()


def _exit_error(name: str, code: int | None, log: Path) -> JobFailed:
    if code in (-signal.SIGINT, -signal.SIGTERM):
        return JobFailed(STOPPED)
    if code == -signal.SIGKILL:
        return Died(f"`{name}` was killed, most likely for want of memory. Try `--cores 1`.")
    return Died(f"`{name}` crashed with exit code {code}. Its output is in {log}.")


def _child(
    function: str, args: tuple[Any, ...], name: str, log: Path, threads: int, parent: Connection
) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    gc.enable()
    failure = None
    try:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        _limit(threads)
        with reported():
            resolve(function)(*args)
        usage = resource.getrusage(resource.RUSAGE_SELF)
        seconds = usage.ru_utime + usage.ru_stime
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"Done, in {seconds:.1f} CPU seconds and {megabytes:,.0f} MB.", flush=True)
    except BaseException as error:
        failure = explain(error, name, log)
        traceback.print_exc()
    finally:
        parent.send(failure)


def _limit(threads: int) -> None:
    """Hand the job's threads to OpenMP, in libraries already loaded and in those to come."""
    os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = str(threads)
    if threads > 1:
        from threadpoolctl import threadpool_limits

        threadpool_limits(threads, user_api="openmp")


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
