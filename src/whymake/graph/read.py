"""Reading a graph from text, and matching it to a table."""

import re
from collections.abc import Sequence

from whymake.data.table.labels import tidy
from whymake.graph.dag import Dag
from whymake.graph.formats.arrows import read_arrows
from whymake.graph.formats.braces import read_braces
from whymake.graph.formats.gml import read_gml
from whymake.graph.formats.matrix import read_matrix
from whymake.graph.formats.tokens import ARROW, QUOTED
from whymake.spec.errors import StudyError, did_you_mean

_PREAMBLE = r"(?:\s|(?:#|//).*|/\*(?s:.*?)\*/)*+"
_BRACES = re.compile(
    rf'{_PREAMBLE}(strict\s+)?(dag|pdag|mag|pag|digraph|graph)(\s+([\w.]+|"[^"\n]*"))?\s*\{{',
    re.IGNORECASE,
)
_GML = re.compile(rf"{_PREAMBLE}((Creator|Version)\b.*\s*)*+graph\s*\[")
_MATRIX_ROW = re.compile(r'[,;\t] *"?([-+.\d][-+.\de]*|true|false)"? *([,;\t]|$)', re.I | re.M)
_SHOWN = 5


def read_graph(text: str) -> Dag:
    """The graph in `text`, whole, or an error. The format is told from the content."""
    text = "\n".join(text.removeprefix("\ufeff").splitlines())
    if _BRACES.match(text):
        return read_braces(text)
    if _GML.match(text):
        return read_gml(text)
    if _MATRIX_ROW.search(text) and not re.search(ARROW, re.sub(QUOTED, "", text)):
        return read_matrix(text)
    return read_arrows(text)


def match_columns(dag: Dag, columns: Sequence[str]) -> None:
    """Stop unless every measured node is a column."""
    known = set(columns)
    missing = [node for node in dag.measured if node not in known]
    if not missing:
        return
    lines = []
    for node in missing[:_SHOWN]:
        place = f" (line {dag.lines[node]})" if dag.lines.get(node) else ""
        hint = _hint(node, columns)
        lines.append(f"The graph's node `{node}`{place} is not a column of the table.{hint}")
    if len(missing) > _SHOWN:
        lines.append(f"The same goes for {len(missing) - _SHOWN:,} more.")
    name = missing[0] if missing[0].isidentifier() else f'"{missing[0]}"'
    lines.append(f"If a variable is unmeasured, say so in the graph: `{name} [unmeasured]`.")
    raise StudyError("\n".join(lines))


def _hint(node: str, columns: Sequence[str]) -> str:
    if twin := next((column for column in columns if tidy(column) == tidy(node)), None):
        return f" It differs from `{twin}` in its spaces or in how accents are stored: copy that."
    if " " in node and set(columns).issuperset(node.split()):
        return " If these are separate nodes, put a comma between them, or `;` between statements."
    return did_you_mean(node, columns)
