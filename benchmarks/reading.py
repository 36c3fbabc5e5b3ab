"""The command line's reader against `pandas.read_csv`, on 300,000 rows."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import conclude, timed

from bayespp._cli.flags import parser
from bayespp._cli.formula_data import read_formula_data

ROWS = 300_000
SPELLINGS = {
    "four decimals": {"float_format": "%.4f"},
    "all the digits": {},
    "quoted, with gaps": {"quoting": 2, "na_rep": "NA"},
}

rng, ratios = np.random.default_rng(0), []
table = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=list("xzy"))
table["g"] = rng.choice(list("abcd"), ROWS)
with tempfile.TemporaryDirectory() as folder:
    for name, options in SPELLINGS.items():
        gaps = rng.random(ROWS) < 0.01 * ("na_rep" in options)
        path = Path(folder, "data.csv")
        table.assign(x=table.x.mask(gaps)).to_csv(path, index=False, **options)
        flags = parser().parse_args(["terms", str(path), "y ~ x + z + g"])
        ours = min(timed(read_formula_data, flags)[1] for _ in range(3))
        theirs = min(timed(pd.read_csv, path)[1] for _ in range(3))
        print(f"{name}: {ours:.2f} s, against {theirs:.3f} s")
        ratios.append((f"our time over that of pandas, {name}", ours / theirs, 0, 10))
conclude(*ratios)
