"""Reading a graph from text in any format, and matching it to a table."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile

import networkx as nx

from whymake.data.table.labels import tidy
from whymake.graph.builder import GraphBuilder
from whymake.graph.dag import Dag
from whymake.graph.parsers import ARROW, QUOTED, as_node, read_arrows, read_braces
from whymake.spec.errors import StudyError, did_you_mean

_PREAMBLE = r"(?:\s|(?:#|//).*|/\*(?s:.*?)\*/)*+"
_BRACES = re.compile(
    rf'{_PREAMBLE}(strict\s+)?(dag|pdag|mag|pag|digraph|graph)(\s+([\w.]+|"[^"\n]*"))?\s*\{{',
    re.IGNORECASE,
)
_GML = re.compile(rf"{_PREAMBLE}((Creator|Version)\b.*\s*)*+graph\s*\[")
_MATRIX_ROW = re.compile(r'[,;\t] *"?([-+.\d][-+.\de]*|true|false)"? *([,;\t]|$)', re.I | re.M)
_ZERO = re.compile(r"|false|[-+]?0*[.,]?0+(e[-+]?\d+)?|0\.", re.IGNORECASE)
_NUMBER = re.compile(r"true|[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_SHOWN = 5


def read_graph(text: str) -> Dag:
    """The graph in `text`, whole, or an error. The format is told from the content."""
    text = "\n".join(text.removeprefix("\ufeff").splitlines())
    builder = GraphBuilder(text)
    if _BRACES.match(text):
        return read_braces(builder)
    if _GML.match(text):
        return _read_gml(builder)
    if _MATRIX_ROW.search(text) and not re.search(ARROW, re.sub(QUOTED, "", text)):
        return _read_matrix(builder)
    return read_arrows(builder)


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
    name = as_node(missing[0])
    lines.append(f"If a variable is unmeasured, say so in the graph: `{name} [unmeasured]`.")
    raise StudyError("\n".join(lines))


def _hint(node: str, columns: Sequence[str]) -> str:
    if alike := next((column for column in columns if tidy(column) == tidy(node)), None):
        return f" It differs from `{alike}` in its spaces or in how accents are stored: copy that."
    if " " in node and set(columns).issuperset(node.split()):
        return " If these are separate nodes, put a comma between them, or `;` between statements."
    return did_you_mean(node, columns)


def _read_gml(builder: GraphBuilder) -> Dag:
    """As networkx, igraph and DoWhy write it."""
    try:
        graph = nx.parse_gml(builder.text, label=None)
    except (nx.NetworkXError, AttributeError, IndexError, TypeError, RecursionError) as error:
        place = re.search(r" at \((\d+), \d+\)", str(error))
        line = min(int(place[1]), builder.last_line) if place else 0
        reason = str(error).partition(" at (")[0].partition("\n")[0][:120]
        raise builder.error(line, f"It is not valid GML: {reason}.") from None
    names = {}
    for node, attributes in graph.nodes(data=True):
        builder.node(str(node), 0, {key.lower(): value for key, value in attributes.items()})
        names[str(node)] = str(attributes.get("label", attributes.get("name", node)))
    for left, right in graph.edges():
        if not graph.is_directed():
            raise builder.error(
                0,
                f"The edge `{names[str(left)]} -- {names[str(right)]}` is undirected. If each "
                "edge's source causes its target, add `directed 1` after `graph [`.",
            )
        builder.link(str(left), "->", str(right), 0)
    return builder.finish(names)


def _read_matrix(builder: GraphBuilder) -> Dag:
    """An adjacency matrix as CSV, in which a row causes the columns where it is not zero."""
    (top, header), *rows = _rows(builder)
    labelled = not header[0] or len(header) == len(rows) + 1
    names = header[1:] if labelled else header
    for name in names:
        builder.node(name, top)
    if len(builder.lines) < len(names):
        raise builder.error(top, f"`{Counter(names).most_common(1)[0][0]}` heads two columns.")
    if len(rows) != len(names):
        raise builder.error(
            top,
            f"An adjacency matrix is square, with names in its first row. This one has "
            f"{len(names):,} names and {len(rows):,} rows below them.",
        )
    labelled = labelled or len(rows[0][1]) == len(names) + 1
    waiting = set(names)
    for name, (line, cells) in zip(names, rows, strict=True):
        cause, *values = cells if labelled else [name, *cells]
        if len(values) != len(names):
            raise builder.error(line, f"It has {len(values):,} values for {len(names):,} columns.")
        if cause not in waiting:
            raise builder.error(line, f"The row `{cause}` is repeated, or names no column.")
        waiting.remove(cause)
        for effect, value in zip(names, values, strict=True):
            if _ZERO.fullmatch(value):
                continue
            if not _NUMBER.fullmatch(value):
                raise builder.error(line, f"`{value}` is not a number. Write 1 for an arrow, or 0.")
            builder.link(cause, "--" if (effect, cause) in builder.edges else "->", effect, line)
    return builder.finish()


def _rows(builder: GraphBuilder) -> list[tuple[int, list[str]]]:
    """Each row from the header down with its line, less empty rows and empty outer columns."""

    def numbers(rows: list[tuple[int, list[str]]]) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for _, cells in rows for cell in cells)

    rows = max((_split(builder, delimiter) for delimiter in ",;\t"), key=numbers)
    rows = list(dropwhile(lambda row: sum(map(bool, row[1])) < 2, rows)) or rows
    used = [place for _, cells in rows for place, cell in enumerate(cells) if cell]
    first, last = min(used), max(used)
    return [(line, cells[first : last + 1]) for line, cells in rows]


def _split(builder: GraphBuilder, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(builder.text.split("\n"), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise builder.error(reader.line_num, f"It is not valid CSV: {error}.") from None
    return [(line, cells) for line, cells in rows if any(cells)]
