"""Files that appear whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal
from uuid import uuid4

from bayespp._core.errors import ModelError

RESULT_FORMAT = "bayespp_result_format"
PICTURES = (".png", ".pdf", ".svg", ".jpg")
_ENDINGS = {"page": (".html", ".htm"), "picture": PICTURES, "table": (".csv", ".tsv", ".xlsx")}


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _draft(path: Path) -> Path:
    return path.with_name(f".{uuid4().hex}{path.suffix}")


def check_writable(path: Path) -> None:
    """Find out before a run, not after it."""
    if path.is_dir():
        raise ModelError(f"Cannot write {path}: it is a folder.")
    if path.exists() and not os.access(path, os.W_OK):
        raise ModelError(f"Cannot write {path}: it is read-only.")
    if not _is_stream(path):
        try:
            (draft := _draft(path.resolve())).touch()
            draft.unlink()
        except OSError as error:
            raise ModelError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(path: Path, content: bytes) -> None:
    draft = _draft(path)
    try:
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    """Any old file stays until the new one is complete."""
    try:
        if _is_stream(path):
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ModelError(f"Cannot write {path}: {error.strerror}.") from None


def _holds(path: Path, name: str) -> bool:
    """Whether it is a netCDF file with this group or attribute."""
    import h5py

    with suppress(OSError), h5py.File(path) as file:  # a damaged one is of no kind
        return name in file or name in file.attrs
    return False


def check_kind(path: Path, kind: Literal["page", "picture", "table", "draws", "result"]) -> None:
    """An output replaces only a file of its own kind."""
    if not (path.is_file() and path.stat().st_size):
        return
    if kind in ("draws", "result"):
        is_alike = _holds(path, "posterior" if kind == "draws" else RESULT_FORMAT)
    else:
        with path.open("rb") as file:
            is_page = file.read(14).lower() == b"<!doctype html"
        is_alike = path.resolve().suffix.lower() in _ENDINGS[kind] or (is_page and kind == "page")
    if not is_alike:
        raise ModelError(
            f"Cannot write {path}: it would replace a file of another kind. Choose another name, "
            "or delete that file first."
        )
