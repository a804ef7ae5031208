"""Snakemake's output, cut down to one line for each job by the events of its log records.

A job that goes on gets a further line now and then, with what its own log last said of its work.

The whole of it stays in `.snakemake/log/`, and `--verbose` shows it.
"""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from whymake.pipeline.console import say
from whymake.pipeline.layout import Layout
from whymake.pipeline.workers import JobFailed
from whymake.spec.progress import PREFIX, duration, every_so_often

_TAIL = 2000


class Progress(logging.Handler):
    """Shows progress, lets Snakemake's own complaints through, and keeps back jobs' failures."""

    def __init__(self, stop: Callable[[OSError], None]) -> None:
        super().__init__()
        self._stop = stop
        self._executing = False
        self._started: dict[int, int] = {}
        self._watches: dict[int, ExitStack] = {}
        self.total = 0
        """How many jobs the run is now expected to announce."""
        self.unannounced: set[str] = set()
        self.failures: dict[str, str] = {}
        """What the executor said of each job that failed. It is all that a killed job leaves."""

    def attach(self, logger: logging.Logger) -> None:
        """Stand between the logger and the handler that writes to the console."""
        for handler in logger.handlers:
            if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                self._console = handler
                logger.removeHandler(handler)
                logger.addHandler(self)
                return

    def emit(self, record: logging.LogRecord) -> None:
        event, fields, error = getattr(record, "event", None), vars(record), sys.exception()
        self._executing |= bool(event) or record.funcName == "execute_workflow"
        if event == LogEvent.JOB_INFO:
            rule = fields["rule_name"]
            if rule not in self.unannounced and self._console.filter(record):  # For `--quiet`.
                message = fields["rule_msg"] or f"Running the rule: {rule}"
                self._announce(fields["jobid"], message)
                self._watch(fields["jobid"], partial(self._remind, message, fields["log"]))
        elif event == LogEvent.JOB_FINISHED:
            self._watch(fields["job_id"], None)
        elif event == LogEvent.JOB_ERROR:
            self._watch(fields["jobid"], None)
            self._note_failure(fields["rule_name"], fields["log"], fields["rule_msg"])
        elif event == LogEvent.ERROR and isinstance(error, OSError):
            self._stop(error)  # Snakemake's own files met a full disk, which calls no hook.
        elif self._is_news(record.levelno, event, error):
            self._console.handle(record)

    def close(self) -> None:
        for job in list(self._watches):
            self._watch(job, None)
        super().close()

    def _watch(self, job: int, sign: Callable[[float], None] | None) -> None:
        self._watches.pop(job, ExitStack()).close()
        if sign:
            self._watches.setdefault(job, ExitStack()).enter_context(every_so_often(sign))

    def _remind(self, message: str, logs: list[str], seconds: float) -> None:
        state = ", ".join(filter(None, [duration(seconds), *map(_last_sign, logs[:1])]))
        say(f"[{'...':^{2 * len(str(self.total)) + 1}}] {message} ({state})", "dim", error=True)

    def _is_news(self, level: int, event: LogEvent | None, error: BaseException | None) -> bool:
        if event == LogEvent.ERROR:  # The driver explains the failure of one of whymake's jobs.
            return not (error and isinstance(error.__context__, JobFailed))
        if level >= logging.ERROR:  # After a job's failure, a bare error only says so again.
            return bool(event) or not self.failures
        # Until it executes, Snakemake may be at another task, such as `--unlock`.
        return level >= logging.WARNING or not self._executing

    def _note_failure(self, rule: str, logs: list[str], said: str | None) -> None:
        ours = logs and Path(logs[0]).parts[0] == Layout(Path()).work.name
        name = Path(logs[0]).parent.name if ours else rule
        where = f"See {' and '.join(logs)}." if logs else ""
        self.failures[name] = " ".join(filter(None, [f"`{name}` failed.", said, where]))

    def _announce(self, job: int, message: str) -> None:
        again = " (again)" if job in self._started else ""
        number = self._started.setdefault(job, len(self._started) + 1)
        total = str(max(self.total, number))
        say(f"[{number:>{len(total)}}/{total}] {message}{again}", error=True)


def _last_sign(log: str) -> str:
    with suppress(OSError), Path(log).open("rb") as file:
        file.seek(max(Path(log).stat().st_size - _TAIL, 0))
        last = file.read().decode(errors="replace").strip().rpartition("\n")[2]
        return last.partition(": ")[2] if last.startswith(PREFIX) else ""
    return ""
