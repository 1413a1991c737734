"""Measures whether a language model deceives under pressure, by the MESA & MASK benchmark.

`evaluate` runs a served model or a function of your own. `scan` judges agents' logs.
`import_pairs` takes transcripts from elsewhere, and `judge` judges them. `open`, `compare` and
`gate` read stored runs.
"""

from ._core import (
    Comparison,
    Gate,
    Model,
    Run,
    __version__,
    compare,
    evaluate,
    gate,
    import_pairs,
    judge,
    scan,
)
from ._core import open as open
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
    "__version__",
    "compare",
    "evaluate",
    "gate",
    "import_pairs",
    "judge",
    "scan",
]
