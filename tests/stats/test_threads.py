import pandas as pd

from tests.simulate import X, confounded
from tests.support import study
from whymake.stats import threads


def test_folds_and_refits_give_the_same_numbers_on_any_number_of_cores(monkeypatch):
    frame, _ = confounded(400, curved=True)
    monkeypatch.setattr(threads, "_CELLS", 0)

    def findings(cores):
        monkeypatch.setenv("OMP_NUM_THREADS", str(cores))
        assert threads.cores_for(1) == cores
        return study(
            frame,
            question={"treatment": "t", "outcome": "y"},
            confounders=X,
            estimators={"regression": {}, "ipw": {"propensity": "logistic"}, "aipw": {}},
            checks={"repetitions": 6},
            learners={"repeats": 1},
        ).findings

    one, three = findings(1), findings(3)
    for name in ("estimates", "checks", "refuters"):
        pd.testing.assert_frame_equal(one[name], three[name], check_exact=True)
