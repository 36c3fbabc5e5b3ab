"""Plain data as JSON and arrays, and back. Nothing here can name code to run."""

import datetime
import decimal
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array, read_only
from bayespp._core.results.result import FrozenDict

# By their tags: the type, and how to read its text. A subclass comes before its base.
_AS_TEXT: dict[str, tuple[Any, Any]] = {
    "timestamp": (pd.Timestamp | datetime.datetime | np.datetime64 | type(pd.NaT), pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "timedelta": (datetime.timedelta | np.timedelta64, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "missing": (type(pd.NA), lambda _: pd.NA),
}


class UnsavableError(TypeError):
    """A value is not plain data."""


class Encoder:
    """Each array is appended to the `bytes`, and the JSON says where. A value is kept once."""

    def __init__(self) -> None:
        self.bytes, self.shared = bytearray(), list[Any]()
        self._seen: dict[int, tuple[int, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool | np.str_) and value.dtype.kind != "m":
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if id(value) not in self._seen:
            self.shared.append(self.tagged(value))
            self._seen[id(value)] = len(self.shared) - 1, value  # which keeps its id in use
        return [self._seen[id(value)][0]]

    def _array(self, value: Array) -> list[Any]:
        if value.dtype.kind not in "biufmM":
            return ["objects", self(value.ravel().tolist()), value.shape, value.dtype.kind == "U"]
        value, start = value.astype(value.dtype.newbyteorder("<")), len(self.bytes)
        self.bytes += value.tobytes()
        return ["array", start, value.shape, value.dtype.str]

    def _column(self, value: Any) -> Any:
        if isinstance(value.dtype, pd.CategoricalDtype):
            return self(value.array)
        is_numpy = isinstance(value.dtype, np.dtype)
        return self((value.to_numpy(None if is_numpy else object), str(value.dtype)))

    def tagged(self, value: Any) -> list[Any]:
        match value:
            case np.ma.MaskedArray():
                return ["masked", self(value.data), self(np.ma.getmaskarray(value))]
            case np.ndarray():
                return self._array(value)
            case pd.DataFrame():
                columns = [self._column(column) for _, column in value.items()]
                return ["table", columns, self(value.index), self(list(value.columns))]
            case pd.Series():
                return ["series", self._column(value), self(value.index), self(value.name)]
            case pd.Categorical():
                return ["categorical", self(value.codes), self(value.categories), value.ordered]
            case pd.RangeIndex() | range():
                is_index = isinstance(value, pd.Index)
                return ["range", value.start, value.stop, value.step, is_index]
            case pd.MultiIndex():
                return ["levels", self(value.to_frame(index=False)), self(list(value.names))]
            case pd.Index():
                return ["index", self._column(value), self(value.name)]
            case Mapping():
                return ["mapping", [[self(key), self(item)] for key, item in value.items()]]
            case list() | tuple() | set() | frozenset():
                kind = next(x for x in (list, tuple, set, frozenset) if isinstance(value, x))
                return [kind.__name__, list(map(self, value))]
        for tag, (kind, _) in _AS_TEXT.items():
            if isinstance(value, kind):
                return [tag, str(value)]
        raise UnsavableError(type(value).__name__)


class Decoder:
    """It makes each value when that is first asked for."""

    def __init__(self, shared: list[Any], content: bytes) -> None:
        self._shared, self._content, self._made = shared, content, dict[int, Any]()

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        if (place := value[0]) not in self._made:
            self._made[place] = self.untagged(self._shared[place])
        return self._made[place]

    def _column(self, value: Any) -> Any:
        found = self(value)
        return pd.Series(found[0], dtype=found[1]) if isinstance(found, tuple) else pd.Series(found)

    def untagged(self, tagged: list[Any]) -> Any:
        match tagged:
            case ["array", start, shape, dtype]:
                count = int(np.prod(shape))
                found = np.frombuffer(self._content, dtype, count, start).reshape(shape).copy()
                return read_only(found) if shape else found
            case ["objects", items, shape, is_text]:
                found = np.fromiter(self(items), object).reshape(shape)
                return found.astype(str) if is_text else found
            case ["masked", data, mask]:
                return np.ma.MaskedArray(self(data), self(mask))
            case ["table", columns, index, names]:
                own = dict(enumerate(map(self._column, columns)))
                table = pd.DataFrame(own, index=pd.RangeIndex(len(self(index))))
                return table.set_axis(self(index)).set_axis(self(names), axis="columns")
            case ["series", column, index, name]:
                return self._column(column).set_axis(self(index)).rename(self(name))
            case ["categorical", codes, categories, is_ordered]:
                return pd.Categorical.from_codes(self(codes), self(categories), is_ordered)
            case ["range", start, stop, step, is_index]:
                return (pd.RangeIndex if is_index else range)(start, stop, step)
            case ["levels", table, names]:
                return pd.MultiIndex.from_frame(self(table), names=self(names))
            case ["index", column, name]:
                return pd.Index(self._column(column), name=self(name))
            case ["mapping", items]:
                return FrozenDict({self(key): self(item) for key, item in items})
            case ["list" | "tuple" | "set" | "frozenset" as tag, items]:
                kinds = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
                return kinds[tag](map(self, items))
            case [tag, text] if tag in _AS_TEXT:
                return _AS_TEXT[tag][1](text)
        raise ValueError(f"unknown value {tagged[0]!r}")


def is_plain(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(is_plain, value.values()))
    try:
        Encoder()(value.head(1) if isinstance(value, pd.DataFrame | pd.Series) else value)
    except UnsavableError:
        return False
    return True
