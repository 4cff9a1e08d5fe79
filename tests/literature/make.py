"""Writes cases.jsonl, which `tests/it/literature.rs` reads: `python make.py [ROWS [SEED]]`.

It needs NumPy and SciPy. Each line has a model, simulated data, and SciPy's answer or the right verdict.
"""

import json
import sys
import zlib
from pathlib import Path

import applied
import awkward
import ill_posed
import numpy as np
import unusual
from harness import Case, solve


def record(name: str, case: Case) -> dict[str, object]:
    columns = {column: [None if np.isnan(v) else v for v in values.tolist()] for column, values in case.data.items()}
    line: dict[str, object] = {"name": name, "model": case.model, "status": case.status, "names": case.names}
    if case.loglik:
        loglik, estimates, errors = solve(case)
        line |= {"loglik": loglik, "estimates": estimates.tolist(), "errors": [] if errors is None else errors.tolist()}
    return line | {"data": columns}


def main(rows: int = 120, seed: int = 1) -> None:
    with (Path(__file__).parent / "cases.jsonl").open("w") as file:
        for make in applied.CASES + awkward.CASES + unusual.CASES + ill_posed.CASES:
            case = make(np.random.default_rng([seed, zlib.crc32(make.__name__.encode())]), rows)
            print(json.dumps(record(make.__name__, case), separators=(",", ":")), file=file)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
