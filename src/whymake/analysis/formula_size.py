"""Refusing a formula that would exhaust the machine, before it is expanded."""

import re
from math import prod
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from whymake.data.rows.kinds import is_text
from whymake.data.rows.width import excess, width
from whymake.data.sample import Sample
from whymake.spec.errors import StudyError

MOST_PRODUCTS = 50_000
"""Of expanding the brackets, before those that repeat are merged."""
MOST_TERMS = 1_000
MOST_DEGREES = 100

_BASIS = re.compile(r"\b(?:poly|bs|cr|cs|cc|hashed)\((.*)")
_SIZE = re.compile(r"(?:\b(?:df|degree|levels)\s*=|,)\s*(\d+)\s*(?=[,)])")


def refuse_large_formula(terms: str, sample: Sample) -> None:
    """One that cannot be parsed is left to its estimator, which says why."""
    try:
        if _products(DefaultFormulaParser().get_ast(terms)) > MOST_PRODUCTS:
            raise _too_large(f"multiplies out to over {MOST_PRODUCTS:,} products, the limit")
        formula = Formula(terms)
    except StudyError:
        raise
    except Exception:
        return
    if not isinstance(formula, SimpleFormula):
        return
    if len(formula) - 1 > MOST_TERMS:
        raise _too_large(f"has {len(formula) - 1:,} terms, and the limit is {MOST_TERMS:,}")
    factors = {factor for term in formula for factor in term.factors}
    widths = {factor: _width(factor, sample) for factor in factors}
    columns = sum(prod(widths[factor] for factor in term.factors) for term in formula) - 1
    if limit := excess(columns, len(sample)):
        raise _too_large(f"makes {columns:,} columns, and {limit}")


def _products(node: Any) -> float:
    if not isinstance(node, ASTNode):
        return 1
    sizes = [min(_products(part), MOST_PRODUCTS + 1) for part in node.args]
    match node.operator.symbol:
        case "**" | "^":
            power = float(str(node.args[1]))
            return max(sizes[0] ** min(power, 20), power)
        case ":":
            return prod(sizes)
        case "*":
            return prod(sizes) + sum(sizes)
    return sum(sizes)


def _width(factor: Any, sample: Sample) -> int:
    """The columns that a factor makes: a category's levels, or a basis's degrees of freedom."""
    if basis := _BASIS.search(factor.expr):
        degrees = max(map(int, _SIZE.findall(re.sub(r"\[.*?]", "", basis[1]))), default=3)
        if degrees > MOST_DEGREES:
            raise _too_large(f"asks for a basis of {degrees:,}, and the limit is {MOST_DEGREES}")
        return degrees
    name = re.sub(r"^C\(\s*`?(.*?)`?\s*[,)].*", r"\1", factor.expr)
    if name not in sample.frame:
        return 1
    column = sample.frame[name]
    return width(column) if is_text(column) or name == factor.expr else column.nunique() - 1


def _too_large(cause: str) -> StudyError:
    return StudyError(
        f"`terms` {cause}. Use fewer or smaller terms, or let `aipw` learn the shape."
    )
