"""The folder of a checkpoint, with its JSON records and its journals of calls."""

import json
import logging
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, reason_for
from bayespp._core.files.writing import check_writable, write_whole

FORMAT = 1
_SEED = "bayespp-seed.json"
_DOUBLE = np.dtype("<f8")


def folder_of(checkpoint: Any) -> Path | None:
    """Make the folder, and find out before the run that it can be written to."""
    if checkpoint is None:
        return None
    if not isinstance(checkpoint, str | PathLike):
        raise ModelError(f"checkpoint must be the path of a folder, not {checkpoint!r}.")
    try:
        (folder := Path(checkpoint).absolute()).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ModelError(f"Cannot keep a checkpoint in {checkpoint}: {error.strerror}.") from None
    check_writable(folder / _SEED)
    return folder


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_whole(path, json.dumps({"bayespp_checkpoint": FORMAT, **record}).encode())


def read_record(path: Path) -> dict[str, Any]:
    record = json.loads(path.read_bytes())
    if record["bayespp_checkpoint"] != FORMAT:
        raise ValueError(f"it has the format {record['bayespp_checkpoint']}")
    return record


def warn_of_damage(path: Path, error: Exception) -> None:
    message = "bayespp: %s cannot be read, and is made again. %s"
    logging.getLogger("bayespp").warning(message, path, reason_for(error))


def lasting_seed(checkpoint: Any, fresh: int) -> int:
    """A run without a seed resumes with the one that it first drew."""
    if (folder := folder_of(checkpoint)) is None:
        return fresh
    if (path := folder / _SEED).exists():
        try:
            return int(read_record(path)["seed"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            warn_of_damage(path, error)
    write_record(path, {"seed": fresh})
    return fresh


class Journal:
    """The calls of a costly function, kept as they are made, so that a run can resume.

    It has rows of little-endian doubles: the arguments, and then the values.
    """

    def __init__(self, path: Path, arguments: int, values: int) -> None:
        self.path, width = path, arguments + values
        with path.open("ab") as file:  # a run that was killed may have left a part of a row
            file.truncate(file.tell() - file.tell() % (width * _DOUBLE.itemsize))
        rows = np.fromfile(path, _DOUBLE).reshape(-1, width).astype(float, copy=False)
        self.arguments, self.values = rows[:, :arguments], rows[:, arguments:]

    def append(self, arguments: Array, values: Array) -> None:
        with self.path.open("ab") as file:
            file.write(np.c_[arguments, values].astype(_DOUBLE).tobytes())
