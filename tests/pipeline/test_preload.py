import subprocess
import sys

from tests.pipeline.support import environment, make_study
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.preload import modules


def test_every_module_exists_and_the_sampler_is_left_to_the_one_job_that_fits_with_it(tmp_path):
    """The fork server passes over a module that it cannot find, and each job then pays for it."""
    blueprint = Blueprint.of(Layout(make_study(tmp_path, estimators=["aipw", "bayes"])))
    # Jobs that validate or check `bayes` import its package too.
    names = [*modules(blueprint, blueprint.jobs), "whymake.estimators.bayes"]
    script = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True)
    assert not {"bambi", "pymc", "pytensor", "nutpie"} & set(loaded.split())
