"""`save` and `load`."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.files.writing import RESULT_FORMAT, check_kind, check_writable, write_whole
from bayespp._core.model import as_model
from bayespp._core.turns import turn
from bayespp._inference.fitted import Fit
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.terms.result import TermSelection
from bayespp._storage.results import ResultDecoder, ResultEncoder
from bayespp._storage.values import UnsavableError

FORMAT = 1


def _labels(result: Fit | Comparison) -> dict[int, Any]:
    """Each model of a comparison under its label."""
    if type(result) is not Comparison:
        return {}
    tables = (result.scores, *result._beside.values())
    return {id(score._fit.model): label for each in tables for label, score in each.items()}


def _digest(index: bytes, arrays: bytes) -> str:
    return hashlib.sha256(index + arrays).hexdigest()


@turn()
def content_of(result: Fit | Comparison) -> bytes:
    import xarray

    if type(result) not in (Fit, Comparison, TermSelection):
        raise ModelError(
            f"A Fit or a Comparison can be saved, and not a {type(result).__name__}. Save its "
            ".fit if it has one, or else its to_dict()."
        )
    encoder = ResultEncoder(_labels(result))
    try:
        root = encoder(result)
    except UnsavableError as error:
        raise ModelError(f"Cannot save a label or a value of the type {error}.") from None
    index, arrays = json.dumps([root, encoder.shared]).encode(), bytes(encoder.bytes) + b"\0"
    parts = {"index": index, "arrays": arrays}
    data = xarray.Dataset(
        {name: (f"{name}_bytes", np.frombuffer(part, np.uint8)) for name, part in parts.items()},
        attrs={RESULT_FORMAT: FORMAT, "sha256": _digest(index, arrays)},
    )
    encoding = {name: {"zlib": True, "complevel": 1} for name in parts}
    return bytes(data.to_netcdf(engine="h5netcdf", encoding=encoding))


def save(result: Fit | Comparison, path: str | PathLike[str]) -> None:
    """Keep a fit or a comparison in one netCDF file, which holds no code and no pickle.

    A catalogue model is kept with it, and so **the file holds the columns of the data that the
    model uses**. Any other model is given again to `load`. The file appears whole or not at all.

    Args:
        result: A `Fit`, or the result of `compare`, `select_polynomial` or `select_terms`.
        path: Where to write. Only an earlier saved result is replaced.

    Raises:
        ModelError: The result is of another kind, or the file cannot be written.

    Example:
        >>> import tempfile
        >>> import bayespp as bp
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     bp.save(bp.fit(bp.models.beta_binomial(7, 10)), f"{folder}/coin.nc")
        ...     round(bp.load(f"{folder}/coin.nc").mean["p"], 3)
        0.667
    """
    check_writable(path := Path(path))
    check_kind(path, "result")
    write_whole(path, content_of(result))


def _read(path: Path) -> tuple[bytes, bytes]:
    import xarray

    if not path.is_file():
        raise ModelError(f"There is no file {path}.")
    try:
        data = xarray.load_dataset(path, engine="h5netcdf", decode_cf=False)
    except Exception:  # HDF5 has many ways to fail
        raise ModelError(f"{path} is damaged, or is no netCDF file.") from None
    if (version := data.attrs.get(RESULT_FORMAT)) is None:
        raise ModelError(f"{path} is no saved result. For a file of draws, use from_idata.")
    if version != FORMAT:
        raise ModelError(f"{path} has the format {version}, from a later release. Upgrade bayespp.")
    index, arrays = (
        data[x].to_numpy().tobytes() if x in data else b"" for x in ("index", "arrays")
    )
    if _digest(index, arrays) != data.attrs.get("sha256"):
        raise ModelError(f"{path} is damaged: its content has changed since it was saved.")
    return index, arrays


@turn()
def load(path: str | PathLike[str], *, model: Any = None) -> Any:
    """Read what `save` wrote. It prints, predicts and reports as it did, and no code is run.

    Args:
        path: The file.
        model: The model, if it is not from the catalogue or holds a function or a PyMC prior. For
            a comparison, the models as `compare` took them. They must have the same data and
            density as before.

    Returns:
        The `Fit` or the `Comparison`.

    Raises:
        ModelError: The file is damaged or of a later format, or `model` is missing or differs.

    Example:
        >>> import tempfile
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     bp.save(bp.select_polynomial(x, y, 3), f"{folder}/degrees.nc")
        ...     bp.load(f"{folder}/degrees.nc").predict([2.5]).mean.round(1)
        array([2.6])
    """
    index, arrays = _read(path := Path(path))
    if isinstance(model, Sequence):
        model = dict(enumerate(model))
    given = model if isinstance(model, Mapping) else {} if model is None else {None: model}
    given = {label: as_model(each) for label, each in given.items()}
    try:
        root, shared = json.loads(index)
        result = (decoder := ResultDecoder(shared, arrays, given))(root)
    except ModelError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise ModelError(f"{path} is damaged: {error!r}.") from error
    if given and decoder.unused == set(given):
        raise ModelError(f"{path} holds its own model, so leave model= out.")
    return result._warned()
