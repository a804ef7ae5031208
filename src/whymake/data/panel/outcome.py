"""A panel's outcome as it is defined: capped, or a rate whose exposure is its weight."""

from dataclasses import replace

import numpy as np

from whymake.data.rows import Rows
from whymake.data.rows.outcome import capped, ratio_parts
from whymake.spec.settings.outcomes import Definition
from whymake.spec.words import count


def defined(rows: Rows, outcome: str, definition: Definition) -> Rows:
    """A mean of rates, weighted by their denominators, is the ratio of the totals."""
    selection = rows.selection
    if not definition.parts:
        if not definition.cap:
            return rows
        column = capped(selection, outcome, outcome, definition.cap)
        return replace(rows, frame=rows.frame.assign(**{outcome: column}))
    top, bottom = ratio_parts(selection, outcome, definition).values()
    kept = bottom.to_numpy() > 0
    if stray := int(np.count_nonzero(top[~kept])):
        selection.notices.append(
            f"`{bottom.name}` is 0 in {count(stray, 'row')} whose `{top.name}` is not. They have "
            f"no rate, so `{outcome}` leaves them out."
        )
    selection.remove({f"`{bottom.name}` is 0": ~kept})
    return replace(
        rows,
        frame=rows.frame[kept].assign(**{outcome: top[kept] / bottom[kept]}),
        weights=(bottom.to_numpy() * (1.0 if rows.weights is None else rows.weights))[kept],
        cluster=None if rows.cluster is None else rows.cluster[kept],
    )
