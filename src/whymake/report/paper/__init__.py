"""What a paper needs besides `table1.csv`: its methods, and the flow of the rows."""

from pathlib import Path

from whymake.report.paper import diagram, flow
from whymake.report.paper.methods import methods
from whymake.spec.folder import Run, write_csv


def write(run: Run, folder: Path) -> None:
    """Write `methods.md`, `flow.csv` and `figures/flow.svg`."""
    flows = flow.flows(run)
    (folder / "methods.md").write_bytes(methods(run, flows).encode())
    if flows:
        write_csv(flow.table(flows), folder / "flow.csv", [])
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / "flow.svg").write_bytes(diagram.draw(flows).encode())
