"""The file around a model of any kind: its version and its checksum."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from glmfast.errors import DataError, GlmfastError
from glmfast.storage.files import replace_file
from glmfast.storage.values import Json, Section
from glmfast.version import __version__

FORMAT = "glmfast"
VERSION = 2

type FilePath = str | os.PathLike[str]


def write_file(path: FilePath, kind: str, content: Json, read: Callable[[Section], object]) -> None:
    """`read` is tried on the content first, so that no file is written that would not open."""
    target = _as_path(path).resolve()  # write through a symbolic link
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "kind": kind,
        "content": content,
    }
    text = _lay_out(document | {"sha256": digest(document)}) + "\n"
    try:
        _read_whole(json.loads(text)["content"], VERSION, read)
    except GlmfastError as error:
        raise DataError(f"this model cannot be saved: {error}") from None
    replace_file(target, text)


def read_file[Model](path: FilePath, readers: Mapping[str, Callable[[Section], Model]]) -> Model:
    """The model in a file, given a reader for each kind."""
    source = _as_path(path)
    try:
        document = _parse(source)
        kind = document.get("kind")
        if not (isinstance(kind, str) and kind in readers):
            raise DataError(f"it holds an unknown kind of model, {kind!r:.60}; upgrade glmfast")
        return _read_whole(document.get("content"), document["version"], readers[kind])
    except GlmfastError as error:
        raise DataError(f"cannot load {str(source)!r}: {error}") from None


def digest(document: Json) -> str:
    """Of the values, so that line endings, indentation and the order of keys do not matter."""
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"path must be the name of a file, not {type(path).__name__}")
    # Unlike Path's method, this takes a name such as "~draft.json" as it is.
    return Path(os.path.expanduser(path))


def _read_whole[Model](content: Any, version: int, read: Callable[[Section], Model]) -> Model:
    section = Section(content, "content", version)
    model = read(section)
    section.finish()
    return model


def _parse(path: Path) -> Json:
    foreign = DataError("it is not a model that glmfast saved")
    with path.open("rb") as file:
        start = file.read(4096)
        if not start:
            raise DataError("the file is empty")
        if not start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            raise foreign
        text = start + file.read()
    try:
        document: Json = json.loads(text)
        stated = document.pop("sha256", None)
        found = digest(document)
    except ValueError, RecursionError:
        raise DataError("it is truncated or damaged, and no longer valid JSON") from None
    version = document.get("version")
    if document.get("format") != FORMAT or type(version) is not int or version < 1:
        raise foreign
    if version > VERSION:
        raise DataError(
            f"it is in version {version} of the format, written by the newer glmfast "
            f"{document.get('written_by')!r:.30}, and this one reads up to version {VERSION}; "
            "upgrade glmfast"
        )
    if stated != found:
        raise DataError("it was altered or damaged after saving: the checksum does not match")
    return document


def _lay_out(value: Any, indent: str = "") -> str:
    """A line for each field and for each row of a matrix."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        lines = [f'{inner}"{key}": {_lay_out(item, inner)}' for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list):
        # A matrix has no free text.
        rows = json.dumps(value, allow_nan=False)[1:-1].replace("], [", f"],\n{inner}[")
        return f"[\n{inner}{rows}\n{indent}]"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _lay_out(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)
