"""The schema and the generated pages follow the declarations."""

import re

import pytest
from jsonschema import Draft202012Validator

from tests.support import ROOT
from whymake.spec import reference
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import CHECKS
from whymake.spec.document import parse
from whymake.spec.load import read_settings, validate

STUDY = {"data": {"source": "t.csv"}, "question": {"treatment": "t", "outcome": "y"}}
VALIDATOR = Draft202012Validator(reference.schema.schema())


@pytest.mark.parametrize("name", reference.files())
def test_generated_files_are_up_to_date(name):
    same = (ROOT / name).read_text("utf-8") == reference.files()[name]
    assert same, "run `python -m whymake.spec.reference`"


def test_every_setting_is_explained():
    assert not re.findall(r"(?m)^- `(\w+)` .*: $", reference.settings.page())


def test_every_check_that_can_veto_is_explained():
    own = {gate.name for method in ESTIMATORS.values() for gate in method.gates}
    gates = own | {name for name, check in CHECKS.items() if check.gate}
    assert gates <= set(re.findall(r"(?m)^- \[?`(\w+)`", reference.checks.page()))


@pytest.mark.parametrize(
    "more",
    [
        {"confounders": "c", "checks": None, "estimators": ["aipw", "naive"]},
        {"graph": ["t -> y"], "estimators": {"naive": None, "bayes": {"draws": 500}}},
        {"design": {"kind": "panel", "unit": "u", "time": "w"}},
    ],
)
def test_the_schema_accepts_what_the_reader_does(more):
    Draft202012Validator.check_schema(VALIDATOR.schema)
    VALIDATOR.validate(STUDY | more)
    VALIDATOR.validate(validate(STUDY | more).model_dump(mode="json", by_alias=True))


@pytest.mark.parametrize("more", [{"sed": 1}, {"seed": "x"}, {"estimators": ["ols"]}])
def test_the_schema_refuses_mistakes(more):
    assert not VALIDATOR.is_valid(STUDY | more)


def test_the_schema_accepts_the_examples():
    paths = [*ROOT.glob("params.yaml"), *ROOT.glob("examples/*/params.yaml")]
    assert paths
    for path in paths:
        read_settings(path)
        VALIDATOR.validate(parse(path.read_text("utf-8"), path.name).values)
