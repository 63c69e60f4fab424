"""`load`: a saved file of any kind as the result that wrote it."""

from os import PathLike
from typing import Any

from glmfast.interface.result import GlmResult
from glmfast.penalised.result import GlmPath
from glmfast.storage.envelope import read_file
from glmfast.storage.paths import read_path
from glmfast.storage.results import read_result


def load(path: str | PathLike[str]) -> Any:
    """Open a model that its `save` method wrote. No code in the file is run.

    The model predicts and summarises as it did. It has no training rows until `with_data` gives
    them back.

    Raises
    ------
    DataError
        If the file is truncated, altered, not a saved model, or in a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/model.json")
    ...     loaded = gf.load(f"{folder}/model.json")
    >>> loaded.predict({"x": 1}) == fit.predict({"x": 1})
    True
    """
    readers = {
        "glm": lambda content: GlmResult(read_result(content)),
        "path": lambda content: GlmPath(read_path(content)),
    }
    return read_file(path, readers)
