import pytest

from whymake.spec.analyses import Segments, analyses, sources, whole_plan
from whymake.spec.errors import StudyError
from whymake.spec.load import read_settings, validate, write_settings
from whymake.spec.plan import plan

MAIN = {
    "data": {"source": "a.csv", "where": "x > 0", "trim": 0.1, "sha256": "0" * 64},
    "question": {"treatment": "t", "outcome": "y", "threshold": {"y": 2}},
    "graph": "x -> t -> y\nx -> y",
    "estimators": {"aipw": None, "regression": {"terms": "x"}},
    "primary": "aipw",
    "report": {"units": {"y": "kg"}},
}


def changed(changes, **main):
    (analysis,) = analyses(validate(MAIN | main | {"analyses": {"a": changes}}))
    return analysis.settings


def test_blocks_merge_and_null_removes():
    own = changed({"data": {"where": None, "trim": None}, "question": {"estimand": "att"}})
    assert (own.data.source, own.data.where, own.data.trim) == ("a.csv", None, 0)
    assert (own.question.estimand, own.question.threshold) == ("att", {"y": 2})
    assert changed({"question": {"threshold": {"y": None}}}).question.threshold == {}


def test_what_a_change_outdates_is_dropped():
    assert changed({"confounders": ["x"]}).graph is None
    other = changed({"question": {"outcome": "z"}})
    assert other.question.threshold == other.report.units == {}
    assert changed({"data": {"query": "from source"}}).data.sha256 is None
    design = {"kind": "panel", "unit": "u", "time": "w"}
    panel = changed({"design": design, "data": {"trim": None}})
    assert panel.graph is panel.estimators is panel.primary is None
    assert changed({}, heterogeneity={}).heterogeneity is None


def test_another_treatment_is_not_taken_for_randomised():
    experiment, other = {"graph": None, "confounders": []}, {"question": {"treatment": "opened"}}
    with pytest.raises(StudyError, match="another treatment than the one that was randomised"):
        changed(other, **experiment)
    assert changed(other | {"confounders": []}, **experiment).randomised


def test_listed_estimators_replace_the_main_ones_and_keep_their_options():
    own = changed({"estimators": ["regression", "ipw"]})
    assert (set(own.chosen), own.primary) == ({"regression", "ipw"}, None)
    assert own.chosen["regression"] == validate(MAIN).chosen["regression"]
    assert changed({"primary": "ipw"}).primary == "ipw"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ("{question: {estimand: atx}}", "`question.estimand` should be"),
        ("{data: {were: null}}", "`data.were` is not a setting. Did you mean `where`"),
        ("{estimand: att}", "`estimand` belongs under `question`"),
        ("{outcome: z}", "`outcome` belongs under `question`"),
        ("{data.where: x > 1}", "Nest the keys, as in `data: {where: …}`"),
        ("{for_each: x}", "`for_each` is for the main analysis alone"),
        ("{heterogeneity: {}}", "`heterogeneity` is for the main analysis alone"),
        ("{graph: nowhere.dot}", "no file `nowhere.dot`"),
        ("{question: null}", "`question`"),
        ("{outcomes: {y: {scale: relative}}}", "threshold is on another scale than `y`"),
        ("{data: {source: 'https://me:secret@example.org/a.csv'}}", "a password or token"),
    ],
)
def test_a_fault_names_its_line_analysis_and_key(tmp_path, changes, said):
    (path := tmp_path / "params.yaml").write_text(
        "data: {source: a.csv}\nquestion: {treatment: t, outcome: y, threshold: 2}\n"
        f"confounders: [x]\nanalyses:\n  fine: {{}}\n  odd one: {changes}\n"
    )
    with pytest.raises(StudyError, match=r"line 6: In `analyses\.odd one`: ") as error:
        read_settings(path)
    assert said in str(error.value)


def test_stored_settings_give_the_same_analyses(tmp_path):
    (tmp_path / "other.txt").write_text("t -> y\n")
    (path := tmp_path / "params.yaml").write_text(
        "data: {source: a.csv, where: x > 0}\nquestion: {treatment: t, outcome: y}\n"
        "confounders: [x]\nanalyses:\n  2024: {graph: other.txt, data: {where: }}\n"
        "  b: {question: {treated: 1.10}}\n"
    )
    first, second = analyses(settings := read_settings(path))
    assert (first.name, first.settings.graph) == ("2024", "t -> y\n")
    assert second.settings.question.treated == "1.10"
    write_settings(settings, path)
    assert analyses(read_settings(path)) == [first, second]


def test_equal_steps_and_tables_are_shared():
    att, query = {"question": {"estimand": "att"}}, {"data": {"query": "from source"}}
    given = {"ipw": {"primary": "ipw"}, "att": att, "att_ipw": att | {"primary": "ipw"}}
    given |= {"folds": {"learners": {"folds": 3}}, "q": query, "q_att": query | att}
    settings = validate(MAIN | {"analyses": given})
    steps = whole_plan(settings, Segments())
    needs = {step.name.removeprefix("analysis-"): step.needs for step in steps}
    assert steps[: len(plan(settings))] == plan(validate(MAIN))
    assert needs["ipw"] == ["prepare", "share", "source"]
    assert needs["att_ipw"] == ["analysis-att.prepare", "analysis-att.share", "source"]
    assert needs["folds"] == ["prepare", "analysis-folds.share", "source"]
    assert list(sources(settings)) == ["source", "source-q"]
    assert needs["q_att.prepare"] == ["source-q"]
