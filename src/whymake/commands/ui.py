"""MLflow's own pages for a study's runs, served to this machine alone."""

import os
import socket
import sys
from pathlib import Path
from typing import NoReturn

from whymake.pipeline.console import say
from whymake.pipeline.tracking import connect
from whymake.pipeline.tracking.store import TrackingStore, redact
from whymake.spec.errors import StudyError

HOST = "127.0.0.1"


def serve(study: Path, port: int) -> NoReturn:
    """Become MLflow's server, so that Ctrl+C stops it."""
    store = TrackingStore.of(study)
    if store.uri.startswith(("http", "databricks")):
        raise StudyError(
            f"Runs are logged to {redact(store.uri)}, so look there. To see those in this "
            "folder, unset MLFLOW_TRACKING_URI."
        )
    found = connect(store) if not store.database or store.database.exists() else None
    if store.database and not found:
        raise StudyError("No run has been logged in this folder. Run `whymake run` first.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise StudyError(f"Port {port} is not free. Choose another with `--port`.") from None
    # MLflow's front page is for language models, and hides the table of runs.
    page = f"/{found}/runs" if found else ""
    say(f"Open http://{HOST}:{port}/#/experiments{page}?workflowType=machine_learning", "bold")
    say("It is ready in a few seconds. Ctrl+C stops it.")
    environment = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        # Not an argument, where any user of the machine could read a password in it.
        "MLFLOW_BACKEND_STORE_URI": store.uri,
    }
    options = ["--host", HOST, "--port", str(port), "--workers", "1"]
    command = [sys.executable, "-P", "-m", "mlflow", "ui", *options]
    os.execve(sys.executable, command, {**os.environ, **environment})
