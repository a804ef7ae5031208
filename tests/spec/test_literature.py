from whymake.spec import literature
from whymake.spec.assets import PACKAGE
from whymake.spec.bibliography import REFERENCES, cited, with_citations
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import CHECKS


def test_every_estimator_is_described_for_what_it_takes():
    assert literature.DESCRIPTIONS.keys() == ESTIMATORS.keys()
    for name, method in ESTIMATORS.items():
        assert bool(literature.DESCRIPTIONS[name].for_durations) == bool(method.for_durations)
    assert literature.CHECK_SOURCES.keys() <= CHECKS.keys()


def test_every_citation_is_listed():
    files = [PACKAGE / "spec/literature.py", *PACKAGE.glob("report/paper/*.py")]
    assert set(cited("".join(path.read_text("utf-8") for path in files))) <= {*REFERENCES.values()}
    assert len({work.short for work in REFERENCES.values()}) == len(REFERENCES)


def test_citations_are_written_by_author_and_year():
    text = "So [@lin2013; @abadie2006] and [@abadie2010]."
    assert with_citations(text) == "So (Lin 2013; Abadie and Imbens 2006) and (Abadie et al. 2010)."
    assert [work.year for work in cited(text)] == [2010, 2006, 2013]
