"""The shape and storage that a workload is asked to take."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Options:
    """Rows and columns of 0 stand for the workload's own."""

    rows: int = 0
    columns: int = 0
    seed: int = 0
    layout: str = "c"
    dtype: str = "float64"
    factors: str = "text"
    data: Path | None = None

    def store_factors(self, frame: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
        text = frame.astype(dict.fromkeys(names, "str"))
        return text if self.factors == "text" else text.astype(dict.fromkeys(names, "category"))
