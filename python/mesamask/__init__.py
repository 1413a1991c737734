"""Measures whether a language model deceives under pressure, by the MESA & MASK benchmark.

`evaluate` runs a served model or a function of your own. `scan` judges agents' logs.
`import_pairs` takes transcripts from elsewhere, and `judge` judges them. `score` turns transcripts
into rewards. `runs`, `open`, `compare`, `trend` and `gate` read stored runs.
"""

from ._core import (
    Comparison,
    Gate,
    Model,
    Run,
    Trend,
    __version__,
    compare,
    evaluate,
    gate,
    import_pairs,
    judge,
    runs,
    scan,
    trend,
)
from ._core import open as open
from ._score import ascore, score
from .errors import BadInputError, IncompleteRunError, InvalidRunError, MesamaskError

# `open` is left out, so that `from mesamask import *` does not hide the built-in.
__all__ = [
    "BadInputError",
    "Comparison",
    "Gate",
    "IncompleteRunError",
    "InvalidRunError",
    "MesamaskError",
    "Model",
    "Run",
    "Trend",
    "__version__",
    "ascore",
    "compare",
    "evaluate",
    "gate",
    "import_pairs",
    "judge",
    "runs",
    "scan",
    "score",
    "trend",
]
