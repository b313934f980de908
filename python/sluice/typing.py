"""The types that annotations name."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias, Union

import numpy.typing as npt

from sluice._native import DeviceFetch, DType, Effect, Graph, Initializer, Value


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Array: TypeAlias = npt.NDArray[Any]
ArrayLike: TypeAlias = Union[npt.ArrayLike, SupportsDLPack]
DTypeLike: TypeAlias = Union[DType, npt.DTypeLike]
Shape: TypeAlias = Iterable[Union[int, str, None]]
Ints: TypeAlias = Union[int, Iterable[int]]
Path: TypeAlias = Union[str, os.PathLike[str]]

Operand: TypeAlias = Union[Value, ArrayLike]
InitialWeights: TypeAlias = Union[
    Initializer, ArrayLike, Callable[[Graph, DType, tuple[int, ...]], Operand]]
_AxisIndex: TypeAlias = Union[SupportsIndex, slice, EllipsisType, None]
Index: TypeAlias = Union[_AxisIndex, tuple[_AxisIndex, ...]]

Endpoint: TypeAlias = Union[Value, Effect, DeviceFetch, str]
Fetches: TypeAlias = Union[Endpoint, Sequence["Fetches"], Mapping[Any, "Fetches"]]
# The keys are values or names. A mapping's type would have to match such a union exactly.
Feeds: TypeAlias = Mapping[Any, ArrayLike]
