"""The effect on the treated in each ACIC instance: `acic TOOL`. Prints the seconds and errors."""

import json
import sys
import time
import warnings

from benchmarks._peers import estimates, tables

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool, instances = estimates.TOOLS[sys.argv[1]], list(tables.acic())
    tool(tables.large(200, 8))  # Imports are not timed.
    start, errors = time.perf_counter(), []
    for frame, effects in instances:
        errors.append([each - effects[frame["t"] == 1].mean() for each in tool(frame, "att")])
    print(json.dumps([time.perf_counter() - start, errors]))
