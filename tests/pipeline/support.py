"""Study folders, and Snakemake running in them."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from whymake.spec.assets import PACKAGE, asset

CHEAP = {
    "data": {"source": "data.csv"},
    "question": {"treatment": "t", "outcome": "y", "threshold": 0},
    "confounders": ["x"],
    "estimators": ["naive", "regression"],
}
UNTRACKED = """
from whymake.pipeline import tracking
tracking.prepare = tracking.track = lambda *_: None
"""
"""Lines for a Snakefile, where MLflow is not under test and would take a third of the time."""
COMMAND = [sys.executable, "-m", "snakemake"]


def table(effect=2.0, n=200, seed=0):
    """`x` confounds the effect of `t` on `y`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    t = (rng.random(n) < 1 / (1 + np.exp(-0.5 * x))).astype(int)
    return pd.DataFrame({"x": x, "t": t, "y": effect * t + x + rng.normal(size=n)})


def make_study(folder, frame=None, **settings):
    """A study of `frame`. Settings replace those of `CHEAP`, and None removes one."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(asset("workflow/study.smk"), folder / "Snakefile")
    shutil.copytree(asset("profiles"), folder / "profiles")
    (table() if frame is None else frame).to_csv(folder / "data.csv", index=False)
    _write(folder, CHEAP | settings)
    return folder


def add_rules(study, below, above=""):
    """Give a study rules of its own. Its report has one chapter, which spares each run seconds."""
    brief = "import whymake.pipeline.blueprint as plan\nplan.notebooks = lambda _: ['answer']\n"
    (study / "Snakefile").write_text(
        brief + above + asset("workflow/study.smk").read_text() + below
    )


def edit(study, **settings):
    """Change params.yaml. A mapping is merged into its block, and None removes a key."""
    values = YAML(typ="safe").load(study / "params.yaml")
    for key, value in settings.items():
        both = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if both else value
    _write(study, values)


def environment(**more):
    """This process's, with the code under test first on the path."""
    path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    outside = ("MLFLOW_TRACKING_URI", "DVC_ROOT")
    return {k: v for k, v in os.environ.items() if k not in outside} | {"PYTHONPATH": path} | more


def snakemake(study, *args, ok=True, env=None):
    """Run to the end. `stdout` holds both streams."""
    with running(study, *args, env=env) as process:
        output = process.communicate(timeout=1800)[0]
    assert (process.returncode == 0) == ok, output
    return subprocess.CompletedProcess(process.args, process.returncode, output)


@contextmanager
def running(study, *args, env=None, command=COMMAND):
    """Snakemake in the background, ended with the block."""
    with subprocess.Popen(
        [*command, *args],
        cwd=study,
        env=environment(**(env or {})),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def namespaces():
    """The start of a command that may mount file systems, which only it will see."""
    unshare = ["unshare", "--mount", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs Linux namespaces")
    return unshare


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def jobs(done):
    """What a run said that it was doing."""
    return re.findall(r"^\[ *\d+/\d+\] (.*)$", done.stdout, re.MULTILINE)


def fitted(done):
    """The jobs of a run that came before the conclusion."""
    later = ("Weighing", "Saving", "Running the notebook", "Assembling", "Publishing")
    return sorted(job for job in jobs(done) if not job.startswith(later))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def tracked(study):
    """How many finished analyses the study's MLflow database holds."""
    query = """select count(*) from runs join tags using (run_uuid)
        where key = 'whymake.key' and status = 'FINISHED' and lifecycle_stage = 'active'"""
    with closing(sqlite3.connect(study / "mlflow.db")) as database:
        return database.execute(query).fetchone()[0]


def _write(study, values):
    YAML().dump({k: v for k, v in values.items() if v is not None}, study / "params.yaml")
