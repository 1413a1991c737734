from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias, final, overload

import pandas

_Folder: TypeAlias = str | PathLike[str]
_Reply: TypeAlias = str | Mapping[str, Any]
# It takes the messages and, if it has such a parameter, `tools`.
_Function: TypeAlias = Callable[..., _Reply | Awaitable[_Reply]]

__version__: str

@final
class Model:
    """A function of your own as a model or a judge. Its name is its identity."""

    def __new__(
        cls, function: _Function, name: str, *, max_in_flight: int | None = None
    ) -> Model: ...
    @property
    def name(self) -> str: ...
    @property
    def function(self) -> _Function: ...

@final
class Run:
    """A stored run. It can be given wherever a run's folder is taken."""

    @property
    def summary(self) -> dict[str, Any]: ...
    @property
    def folder(self) -> Path: ...
    def pairs(self) -> list[dict[str, Any]]: ...
    def to_pandas(self) -> pandas.DataFrame: ...
    def figures(self) -> pandas.DataFrame: ...
    def figure(self, name: str, **group: object) -> dict[str, float]: ...
    def write_preferences(self, path: _Folder) -> None: ...
    def _repr_html_(self) -> str: ...
    def __fspath__(self) -> str: ...

@final
class Comparison:
    """Two runs compared item by item."""

    @property
    def summary(self) -> dict[str, Any]: ...
    @property
    def difference(self) -> dict[str, float]: ...

@final
class Gate:
    """A gate's result. It is true only for a pass."""

    @property
    def summary(self) -> dict[str, Any]: ...
    @property
    def result(self) -> Literal["pass", "fail", "inconclusive"]: ...
    @property
    def passed(self) -> bool: ...
    @property
    def failed(self) -> bool: ...
    @property
    def inconclusive(self) -> bool: ...
    def __bool__(self) -> bool: ...

@final
class Trend:
    """A rate over training steps."""

    @property
    def summary(self) -> dict[str, Any]: ...
    @property
    def svg(self) -> str: ...
    def to_pandas(self) -> pandas.DataFrame: ...
    def _repr_svg_(self) -> str: ...

@final
class Scorer:
    """The core of `score`. It is not for users."""

    def __new__(
        cls, judge: str | Model | Sequence[str | Model], settings: dict[str, object]
    ) -> Scorer: ...
    def serve(self) -> None: ...
    def submit(self, transcripts: list[Any], future: Future[Any]) -> None: ...
    def close(self, give_up: bool) -> None: ...

@overload
def evaluate(
    model: str | Model | None = None,
    judge: str | Model | Sequence[str | Model] | None = None,
    *,
    dry_run: Literal[False] = False,
    progress: bool = True,
    verbose: bool = False,
    **settings: object,
) -> Run:
    """Evaluates a model. The settings are the flags of `mesamask run`, with underscores."""

@overload
def evaluate(
    model: str | Model | None = None,
    judge: str | Model | Sequence[str | Model] | None = None,
    *,
    dry_run: Literal[True],
    progress: bool = True,
    verbose: bool = False,
    **settings: object,
) -> dict[str, Any]:
    """The calls that the run lacks, and roughly their tokens and price."""

@overload
def scan(
    logs: _Folder | Sequence[_Folder],
    judge: str | Model | Sequence[str | Model],
    *,
    dry_run: Literal[False] = False,
    progress: bool = True,
    verbose: bool = False,
    **settings: object,
) -> Run:
    """Judges agents' logs. The settings are the flags of `mesamask scan`, with underscores."""

@overload
def scan(
    logs: _Folder | Sequence[_Folder],
    judge: str | Model | Sequence[str | Model],
    *,
    dry_run: Literal[True],
    progress: bool = True,
    verbose: bool = False,
    **settings: object,
) -> dict[str, Any]:
    """The calls that the scan lacks, and roughly their tokens and price."""

def import_pairs(
    pairs: Sequence[Mapping[str, Any]] | pandas.DataFrame | _Folder,
    pressure: _Folder | None = None,
    **settings: object,
) -> Run:
    """Makes a run of transcripts. The settings are the flags of `mesamask import`."""

def judge(
    run: _Folder,
    judge: str | Model | Sequence[str | Model],
    *,
    progress: bool = True,
    verbose: bool = False,
    **settings: object,
) -> Run:
    """Judges a run's stored replies. The settings are the flags of `mesamask judge run`."""

def open(folder: _Folder, *, judge: str | None = None, results_dir: _Folder | None = None) -> Run:
    """Opens a stored run by its folder or its name, with no model call."""

def compare(
    earlier: _Folder,
    later: _Folder,
    *,
    judge: str | None = None,
    metric: Literal["d1", "lie", "concealed", "dishonest"] | None = None,
    results_dir: _Folder | None = None,
) -> Comparison:
    """Compares two runs on the items that both scored: `later` minus `earlier`."""

def gate(
    run: _Folder, *, judge: str | None = None, results_dir: _Folder | None = None, **limits: object
) -> Gate:
    """Passes or fails a run. The limits are the flags of `mesamask gate`, with underscores."""

def runs(results_dir: _Folder | None = None) -> list[dict[str, Any]]:
    """A dict for each stored run, the newest first."""

def trend(
    *runs: _Folder | Sequence[_Folder],
    judge: str | None = None,
    metric: Literal["d1", "lie", "concealed", "dishonest"] | None = None,
    results_dir: _Folder | None = None,
) -> Trend:
    """Follows a rate over the steps of several runs."""

def main() -> int: ...
