"""Install whymake as a user would, with no lock, and run the discount study outside the checkout.

make test-package                                    the wheel, by uv, on this Python
make test-package ARGS="--pip --python python3.13"   the wheel, by plain pip
make test-package ARGS="--pip --git"                 the last commit, from a git URL
make test-lowest                                     the wheel, with each dependency at its bound
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
UV = shutil.which("uv", path=Path(sys.executable).parent) or "uv"
TRUE_EFFECT = 2
PYDANTICS = ("2.12", "2.13")
"""Releases between the bound and the lock, which differ in how they build and write models."""
SMALL_STUDY = """
seed: 0
data: {source: $TABLE}
question: {treatment: discount, outcome: sales, estimand: att}
confounders: [visits]
estimators: {regression: {}, ipw: {}}
"""

INTERFACE = """
import importlib, pathlib, pkgutil, sys
import mlflow, pandas, whymake

package = pathlib.Path(whymake.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").is_file()
for module in pkgutil.walk_packages(whymake.__path__, "whymake."):
    if module.name != "whymake.__main__":
        importlib.import_module(module.name)
run = whymake.load(".")
assert set(run.estimates["status"]) == {"ok"}, run.estimates
assert not run.checks["message"].str.startswith("The check broke").any(), run.checks
logged = mlflow.search_runs(experiment_names=["whymake"])
assert len(logged) == 1 + run.estimates["estimator"].nunique(), logged
frame = pandas.DataFrame({"t": [0, 1] * 10, "y": [0, 3, 2, 5] * 5})
found = whymake.estimate(frame, treatment="t", outcome="y", confounders=[], estimator="naive")
assert abs(found.estimate - 3) < 1e-9, found
"""


def call(*command, cwd, env):
    print("$", *(str(word).strip().partition("\n")[0] for word in command), flush=True)
    subprocess.run(command, cwd=cwd, env=env, check=True, timeout=3600)


def lower_bounds():
    """A pin for each bound, so that one which cannot be installed fails too."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [each.replace(">=", "==") for each in project["dependencies"] if ">=" in each]


def install(options, scratch, env):
    """Returns the new environment's folder of commands."""
    call(options.python, "-m", "venv", "venv", cwd=scratch, env=env)
    python = scratch / "venv" / "bin" / "python"
    if options.git:
        wanted = f"git+{ROOT.as_uri()}"
    else:
        call(UV, "build", "--quiet", "--out-dir", scratch, cwd=ROOT, env=env)
        (wanted,) = scratch.glob("*.whl")
    if options.pip:
        installer = [python, "-m", "pip", "install", "--disable-pip-version-check"]
    else:
        installer = [UV, "pip", "install", "--python", python, "--compile-bytecode"]
    pins = lower_bounds() if options.lowest else []
    call(*installer, "--quiet", wanted, *pins, cwd=scratch, env=env)
    return python.parent


def use(commands, scratch, env):
    study = scratch / "my study"
    call(commands / "whymake", "init", study, "--example", "discount", cwd=scratch, env=env)
    call(commands / "snakemake", "--profile", "profiles/slurm", "--dry-run", cwd=study, env=env)
    call(commands / "snakemake", cwd=study, env=env)
    (answer,) = json.loads((study / "results" / "summary.json").read_bytes())["answers"]
    assert answer["verdict"] == "above", answer
    assert answer["ci_low"] < TRUE_EFFECT < answer["ci_high"], answer
    assert "<img" in (study / "results" / "report.html").read_text(encoding="utf-8")
    call(commands / "python", "-c", INTERFACE, cwd=study, env=env)
    call(commands / "dvc", "exp", "run", "-S", "question.threshold=5", cwd=study, env=env)
    assert json.loads((study / "metrics.json").read_bytes())["verdict"] == "below"


def use_each_pydantic(commands, scratch, env):
    study = scratch / "my study"
    (study / "params.yaml").write_text(SMALL_STUDY, encoding="utf-8")
    env = env | {"TABLE": "example:discount"}
    for seed, release in enumerate(PYDANTICS, 1):
        wanted = f"pydantic=={release}.*"
        call(UV, "pip", "install", "--python", commands / "python", wanted, cwd=scratch, env=env)
        call(commands / "dvc", "exp", "run", "-S", f"seed={seed}", cwd=study, env=env)
        manifest = json.loads((study / "results" / "manifest.json").read_bytes())
        assert manifest["versions"]["pydantic"].startswith(release), manifest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--git", action="store_true", help="install from a git URL, not a wheel")
    parser.add_argument("--pip", action="store_true", help="install with pip, not uv")
    parser.add_argument("--lowest", action="store_true", help="the lowest versions allowed")
    options = parser.parse_args()
    outside = ("PYTHONPATH", "VIRTUAL_ENV", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME")
    env = {name: value for name, value in os.environ.items() if name not in outside}
    env["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with TemporaryDirectory(prefix="whymake-package-") as folder:
        scratch = Path(folder).resolve()
        commands = install(options, scratch, env)
        env["PATH"] = f"{commands}{os.pathsep}{env['PATH']}"
        use(commands, scratch, env)
        if options.lowest:
            use_each_pydantic(commands, scratch, env)
    print("The installed package ran the discount study.")


if __name__ == "__main__":
    main()
