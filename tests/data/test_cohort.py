import numpy as np
import pandas as pd
import pytest

from tests.data.support import cohort, customers, notices, opened, spoilt
from tests.support import public
from whymake.data.cohort import select_cohort
from whymake.data.rows import select_rows
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data
from whymake.spec.settings.question import Question

CLEAN = customers()
RNG = np.random.default_rng(1)


def first_sample(result):
    return result.sample(result.contrasts[0])


def coded(name, zero, one):
    return CLEAN.assign(**{name: CLEAN["t"].map({0: zero, 1: one})})


@pytest.mark.parametrize(
    ("zero", "one", "question", "label"),
    [
        (0.0, 1.0, {}, "1 vs 0"),
        (False, True, {}, "1 vs 0"),
        ("false", "TRUE", {"treated": "true"}, "1 vs 0"),
        (1, 2, {"treated": 2}, "2 vs 1"),
        (2, 1, {"control": "2.0"}, "1 vs 2"),
        (1, 0, {"treated": 0}, "0 vs 1"),
        ("no", "yes", {"treated": True}, "yes vs no"),
        ("None", "Drug A", {"treated": " drug a"}, "Drug A vs None"),
    ],
)
def test_codings_of_two_arms(zero, one, question, label):
    result = cohort(coded("t", zero, one), question=question)
    assert [contrast.label for contrast in result.contrasts] == [label]
    assert list(first_sample(result).t) == list(CLEAN["t"])


@pytest.mark.parametrize(("zero", "one"), [(1, 2), ("no", "yes"), ("A", "B")])
def test_other_codings_stop_and_list_the_values(zero, one):
    with pytest.raises(StudyError, match=rf"`{zero}` \(\d+ rows\) or `{one}`.*question\.treated"):
        cohort(coded("t", zero, one))


def test_several_arms():
    frame = CLEAN.assign(t=np.resize([10, 2, 3, 1], 120))
    declared, undeclared = cohort(frame, categorical="t"), cohort(frame)
    assert [c.label for c in declared.contrasts] == ["2 vs 1", "3 vs 1", "10 vs 1"]
    assert undeclared.contrasts == declared.contrasts
    assert "4 values of `t` were read as arms" in notices(undeclared)
    assert "read as" not in notices(declared)
    assert cohort(frame, numeric="t").contrasts[0].dose
    picked = cohort(spoilt(frame, "income", 0, None), question={"control": 3, "treated": 2})
    assert first_sample(picked).arms == (30, 30)
    assert "`1` and `10` were not compared" in notices(picked)


def test_other_arms_can_stay_as_population():
    table, data = Table.of(CLEAN.assign(t=CLEAN["region"])), Data(source="frame")
    question = Question(treatment="t", outcome="y", control="north", treated="south")
    result = select_cohort(table, data, question, "y", ["income"], every_arm=True)
    assert (len(result.frame), result.other_arms) == (120, True)
    remaining = result.findings["attrition"].groupby("arm")["remaining"].last()
    assert remaining.sum() == len(first_sample(result)) == (CLEAN["region"] != "São Tomé").sum()


def test_a_spared_column_never_displaces_a_confounder():
    table = Table.of(CLEAN.assign(z=CLEAN["income"] + CLEAN["visits"]))
    question, names = Question(treatment="t", outcome="y"), ("z", "income", "visits")
    result = select_cohort(table, Data(source="frame"), question, "y", names, spared=["z"])
    assert result.covariates == names


def test_doses():
    frame = CLEAN.assign(t=np.resize(range(12), 120))
    assert cohort(frame).contrasts[0].label == "per unit"
    assert "read as a dose" in notices(cohort(frame))
    result = cohort(frame, question={"control": 0, "treated": 2.5})
    assert (result.contrasts[0].label, first_sample(result).doses) == ("2.5 vs 0", (0, 2.5))
    for question, message in [({"treated": 3}, "both"), ({"control": 0, "treated": 50}, "of 50")]:
        with pytest.raises(StudyError, match=message):
            cohort(frame, question=question)
    with pytest.raises(StudyError, match="`ten` in the row with index 4"):
        cohort(spoilt(frame, "t", 4, "ten"), question={"control": 0, "treated": 2})


@pytest.mark.parametrize(
    ("frame", "question", "message"),
    [
        (CLEAN.assign(t=1), {}, "nothing to compare"),
        (spoilt(CLEAN, "t", 5, 11), {}, "`11` in 1 usable row.*index 5"),
        (spoilt(CLEAN, "t", 5, "yes"), {}, "`yes` in the row with index 5"),
        (coded("t", "old", "new"), {"treated": "neww"}, "Did you mean `new`"),
        (CLEAN, {"control": 1, "treated": True}, "both `1`"),
        (CLEAN.assign(t=CLEAN["region"]), {"treated": "north"}, r"question\.control"),
        (CLEAN.assign(y=3.5), {}, "`3.5` in every row"),
        (CLEAN.assign(y=CLEAN["region"]), {}, "just two values"),
        (coded("y", "stayed", "left"), {}, r"question\.event"),
        (coded("y", "stayed", "left"), {"event": "gone"}, "is `gone`, but"),
    ],
)
def test_unusable_treatments_and_outcomes(frame, question, message):
    with pytest.raises(StudyError, match=message):
        cohort(frame, ["income"], question=question)


@pytest.mark.parametrize(
    ("zero", "one", "event"),
    [("stayed", "left", "Left"), ("No", "Yes", None), (False, True, None), (2, 1, 1), (1, 0, 0)],
)
def test_two_valued_outcomes(zero, one, event):
    sample = first_sample(cohort(coded("y", zero, one), question={"event": event}))
    assert list(sample.y) == list(CLEAN["t"])


def gappy():
    frame = CLEAN.assign(unused=np.nan, aside=CLEAN["visits"].where(CLEAN.index > 50))
    frame.loc[:5, "income"] = frame.loc[4:7, "y"] = frame.loc[[20], "t"] = np.nan
    return frame


def test_blanks_stop_with_counts():
    with pytest.raises(StudyError, match=r"(?s)9 of 120 rows.*`y`: 4.*`income`: 6.*data\.missing"):
        cohort(gappy())


def test_every_lost_row_is_counted_by_arm_and_reason():
    frame = gappy().assign(w=(CLEAN.index != 30) * 2.0)
    result = cohort(frame, extra=["aside"], missing="drop", where="visits > 1", weights="w")
    kept = frame.query("visits > 1 and w > 0").dropna(subset=["t", "y", "income"])
    assert result.frame.index.equals(kept.index)
    table = result.findings["attrition"]
    assert table.groupby("arm")["remaining"].last().to_dict() == {
        "(blank)": 0,
        "0": (kept["t"] == 0).sum(),
        "1": (kept["t"] == 1).sum(),
    }
    lost = table.groupby("reason")["removed"].sum()
    assert lost["left out by the filter"] == (frame["visits"] <= 1).sum()
    assert (lost["zero weight"], lost.sum()) == (1, 120 - len(kept))
    assert "biased" in notices(result)
    assert "Unused columns: `unused`." in notices(result)


def test_a_row_with_several_blanks_is_lost_once():
    lost = cohort(gappy(), missing="drop").findings["attrition"].groupby("reason")["removed"].sum()
    assert [lost[f"no value for {name}"] for name in ("y", "income", "t")] == [4, 4, 1]


def test_under_impute_only_rows_without_a_treatment_go():
    result = cohort(gappy(), missing="impute")
    assert result.frame.isna().sum().to_dict() == {
        "t": 0,
        "visits": 0,
        "region": 0,
        "y": 4,
        "income": 6,
    }
    assert len(result.frame) == 119
    assert result.findings["attrition"]["removed"].sum() == 120 - len(first_sample(result)) == 5
    with pytest.raises(StudyError, match="to `drop`"):
        select_rows(Table.of(CLEAN), Data(source="frame", missing="impute"), numbers=["y"])


DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 40, 120), "D")


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (DAYS, "holds dates"),
        (DAYS.strftime("%d/%m/%Y"), "holds dates"),
        (DAYS.strftime("%b %d, %Y"), "holds dates"),
        (DAYS.strftime("%Y%m%d").astype(int), "holds dates"),
        (1000 + RNG.permutation(120), "like an id"),
        ([f"C{i}" for i in range(120)], "like an id"),
        (CLEAN["visits"].map("{} kg".format), "text attached"),
        (CLEAN["visits"].where(CLEAN.index > 80, "unknown"), "`unknown` in the row with index 0"),
        (CLEAN["income"].where(CLEAN.index != 9, -np.inf), "infinity"),
        (1 - CLEAN["t"], "treatment `t` is a copy of `x`"),
        (CLEAN["t"].map({0: "a", 1: "b"}), "treatment `t` is a copy of `x`"),
        (CLEAN["y"] * 1.1, "outcome `y` is a copy of `x`"),
        (CLEAN["y"] + CLEAN["visits"], "outcome `y` is an exact combination of `visits` and `x`"),
        (CLEAN["t"] + RNG.random(120), "`x` separates the arms"),
        (CLEAN["region"] + CLEAN["t"].astype(str), "`x` separates the arms"),
        (np.nan, "empty in every row"),
    ],
)
def test_dangerous_covariates_are_refused(x, message):
    with pytest.raises(StudyError, match=message):
        cohort(CLEAN.assign(x=x), ["visits", "x"])


def test_blanks_do_not_hide_a_copy_of_the_outcome():
    with pytest.raises(StudyError, match="copy of `x`"):
        cohort(CLEAN.assign(x=CLEAN["y"][5:]), ["x"], missing="impute")


@pytest.mark.parametrize(
    ("x", "settings", "kind"),
    [
        (RNG.choice(90_000, 120, replace=False), {}, "float64"),
        (RNG.permutation(120), {"numeric": "x"}, "float64"),
        (DAYS, {"categorical": "x"}, "category"),
        (CLEAN["visits"], {"categorical": "x"}, "category"),
        (CLEAN["visits"].astype("category"), {}, "category"),
        (CLEAN["visits"].astype(str), {}, "float64"),
        (np.resize(["0", "1", "2", "3+"], 120), {"categorical": "x"}, "category"),
        (np.resize(["18-24", "25-34", "35+"], 120), {}, "category"),
        (CLEAN["visits"].where(CLEAN.index > 0, "?"), {"where": "x != '?'"}, "float64"),
        (CLEAN["region"].mask((CLEAN["t"] == 1) & (CLEAN.index < 20), "west"), {}, "category"),
    ],
)
def test_sound_covariates_pass(x, settings, kind):
    result = cohort(CLEAN.assign(x=x), ["x"], **settings)
    assert (result.covariates, result.frame["x"].dtype) == (("x",), kind)


def test_covariates_that_add_nothing_are_left_out_with_a_notice():
    frame = CLEAN.assign(
        flat=7,
        cents=CLEAN["income"] * 100 + 1e6,
        total=CLEAN["income"] + CLEAN["visits"],
        zone=CLEAN["region"].str[::-1],
        close=CLEAN["income"] + RNG.normal(size=120),
    )
    result = cohort(frame, list(frame.columns.drop(["t", "y"])))
    assert result.covariates == ("income", "visits", "region", "close")
    assert "`total` is an exact combination of `income` and `visits`" in notices(result)
    assert "`zone` is a copy of `region`" in notices(result)


def sessions(n=3000):
    """Each starts at some time in a year, and its length confounds the treatment."""
    rng = np.random.default_rng(0)
    start, length = 1.7e9 + rng.integers(0, 3e7, n), rng.normal(size=n)
    t = (length + rng.normal(size=n) > 0).astype(int)
    end = start + (300 + 60 * length).round()
    return pd.DataFrame({"start": start, "end": end, "t": t, "y": t + length + rng.normal(size=n)})


def test_a_confounder_that_is_the_gap_between_two_times_is_not_dropped_as_a_copy():
    frame = sessions()
    with pytest.raises(StudyError, match="`end` is too nearly a copy of `start`"):
        cohort(frame, ["start", "end"], numeric=["start", "end"])
    frame["length"] = frame["end"] - frame["start"]
    assert cohort(frame, ["start", "length"], numeric="start").covariates == ("start", "length")
    # Beside the length itself, the end adds nothing.
    kept = cohort(frame, ["start", "length", "end"], numeric=["start", "end"]).covariates
    assert kept == ("start", "length")
    kept = cohort(frame, ["start", "end", "length"], numeric=["start", "end"]).covariates
    assert kept == ("start", "length")


@pytest.mark.parametrize("levels", [4, 10**6])
def test_a_copy_that_differs_by_rounding_is_still_left_out(levels):
    rng, n = np.random.default_rng(0), 5000
    x = rng.integers(0, levels, n) / (0.7 * levels)
    t = (np.sin(9 * x) + rng.normal(size=n) > 0).astype(int)
    frame = pd.DataFrame({"x": x, "t": t, "y": t + np.sin(9 * x) + rng.normal(size=n)})
    frame = frame.assign(single=x.astype(np.float32).astype(float), scaled=1.8 * x + 32)
    assert cohort(frame, ["x", "single", "scaled"]).covariates == ("x",)


def test_the_limit_on_categories():
    frame = customers(12_000).assign(x=np.arange(12_000) // 2)
    with pytest.raises(StudyError, match="6,000 categories, and the limit is 5,000"):
        cohort(frame, ["x"], categorical="x")


def test_codes_depend_on_neither_row_order_nor_case():
    frame = CLEAN.assign(shop=CLEAN["visits"].map("s{}".format))
    other = frame[::-1].assign(region=CLEAN["region"].replace("south", "SOUTH"))
    a, b = cohort(frame, cluster="shop"), cohort(other, cluster="shop")
    assert list(a.frame["region"].cat.codes) == list(b.frame["region"].cat.codes)[::-1]
    assert list(a.cluster) == list(b.cluster)[::-1]


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("weights", np.where(CLEAN.index == 3, -1, 1), "`-1` in the row with index 3"),
        ("weights", np.where(CLEAN.index == 3, np.nan, 1), "`z`: 1"),
        ("weights", 0, "No rows are left"),
        ("weights", CLEAN["t"], "`0` in 0 usable rows"),
        ("cluster", "one", "one cluster"),
        ("cluster", CLEAN["visits"] * CLEAN["t"], "share one `z`"),
    ],
)
def test_bad_weights_and_clusters(key, values, message):
    with pytest.raises(StudyError, match=message):
        cohort(CLEAN.assign(z=values), **{key: "z"})


def test_few_clusters_get_a_notice():
    assert "only 3 clusters" in notices(cohort(CLEAN, cluster="region"))


def test_select_rows_keeps_labels_and_recodes_a_question(tmp_path):
    frame = coded("t", "off", "on").assign(day=DAYS)
    frame.to_csv(tmp_path / "a.csv")
    rows = select_rows(
        opened(tmp_path / "a.csv"),
        Data(source="a.csv"),
        labels=["region", "visits", "day"],
        question=Question(treatment="t", outcome="y", treated="on"),
        outcome="y",
    ).frame
    assert [dtype.kind for dtype in rows.dtypes] == ["O", "i", "M", "f", "f"]
    assert list(rows["t"]) == list(CLEAN["t"])


def public_cohort(tmp_path, name, covariates, **question):
    public(name).to_csv(tmp_path / "public.csv", index=False)
    data = Data(source="public.csv")
    table = Table.open(fetch(data, tmp_path, tmp_path), data)
    return select_cohort(table, data, Question(**question), question["outcome"], covariates)


def test_darfurs_villages_are_a_category(tmp_path):
    result = public_cohort(
        tmp_path, "darfur", ["village"], treatment="directlyharmed", outcome="peacefactor"
    )
    assert result.frame["village"].nunique() == 486
    assert "`FuraWiya` and `Furawiya`, were kept apart" in notices(result)


def test_hillstroms_arms(tmp_path):
    result = public_cohort(
        tmp_path, "hillstrom", [], treatment="segment", outcome="visit", control="No E-Mail"
    )
    assert {c.label: result.sample(c).arms for c in result.contrasts} == {
        "Mens E-Mail vs No E-Mail": (21_306, 21_307),
        "Womens E-Mail vs No E-Mail": (21_306, 21_387),
    }
