"""For the extension module: whatever a user gives that is not a plain NumPy array of numbers.

`origin` names the argument, as in "run(): `feed_dict[x]`".
"""

from typing import Any

import numpy as np

from sluice import _native
from sluice.typing import Array

_DLPACK_CUDA = 2
_LEGACY_DEFAULT_STREAM = 1

_DTYPES = {_native._numpy_name(dtype): dtype for dtype in _native.DType}
_DTYPES |= {"float32": _native.f32, "bfloat16": _native.bf16, **_native.DType.__members__}


def dtype_like(given: Any, origin: str) -> _native.DType:
    """From Sluice's name for a type, or from anything that NumPy takes for one."""
    name = given
    try:
        if given is not None and not (isinstance(given, str) and given in _DTYPES):
            dtype = np.dtype(given)
            name = "string" if dtype.kind in "SUT" else dtype.name
        if _DTYPES[name] != _native.DType.unknown:
            return _DTYPES[name]
    except (KeyError, TypeError, ValueError, SyntaxError):
        pass
    raise TypeError(f"{origin} must be an element type such as sluice.f32, not {given!r}")


def _capsule(producer: Any, origin: str) -> Any:
    try:
        is_on_gpu = producer.__dlpack_device__()[0] == _DLPACK_CUDA
        options = {"stream": _LEGACY_DEFAULT_STREAM} if is_on_gpu else {}
        try:
            return producer.__dlpack__(max_version=(1, 0), **options)
        except TypeError:  # It predates DLPack 1.0.
            return producer.__dlpack__(**options)
    except Exception as error:
        error.add_note(f"{origin} could not be exported by DLPack")
        raise


def _strings(array: Array, origin: str) -> tuple[tuple[int, ...], list[bytes]]:
    elements = array.ravel().tolist()
    for element in elements:
        if not isinstance(element, (str, bytes)):
            kind = "None" if element is None else type(element).__name__
            raise TypeError(f"{origin} must hold only numbers or only strings, not {kind}")
    try:
        return array.shape, [
            each.encode(errors="surrogateescape") if isinstance(each, str) else each
            for each in elements]
    except UnicodeError as error:
        raise ValueError(f"{origin} is not valid Unicode: {error}") from None


def array_of_strings(elements: list[bytes], shape: tuple[int, ...]) -> Array:
    texts = [element.decode(errors="surrogateescape") for element in elements]
    return np.array(texts, dtype=object).reshape(shape)


def _converted(numbers: Array, wanted: str, origin: str) -> Array:
    """A float may be rounded, but not to infinity, and an integer must stay as it is."""
    if numbers.dtype.kind == "c" and wanted != "complex64":
        raise TypeError(f"{origin} is complex, and must be {wanted}")
    with np.errstate(all="ignore"):
        result = numbers.astype(wanted)
    if result.dtype.kind in "fc":
        is_kept = np.isfinite(result) == np.isfinite(numbers)
    else:
        is_kept = result == numbers
    if not np.all(is_kept):
        raise ValueError(f"{origin} has {numbers[~is_kept].flat[0]}, which {wanted} cannot hold")
    return result


def _default_type(numbers: Array) -> str:
    """As for a number in C++: f32, and i32 where that is wide enough."""
    if numbers.dtype.kind == "i" and np.array_equal(numbers.astype(np.int32), numbers):
        return "int32"
    return {"f": "float32", "c": "complex64"}.get(numbers.dtype.kind, numbers.dtype.name)


def _is_typed(given: Any) -> bool:
    """Whether it has an element type of its own, or is a list of what does."""
    if isinstance(given, (list, tuple)):
        return len(given) > 0 and _is_typed(given[0])
    return isinstance(given, np.generic) or not isinstance(given, (int, float, complex, range))


def to_importable(given: Any, wanted: str, origin: str) -> Any:
    """A DLPack capsule, an array of numbers, or the shape and the elements of a tensor of strings.

    `wanted` is NumPy's name for the type that numbers and lists take, or is empty.
    """
    if hasattr(type(given), "__dlpack__") and not isinstance(given, (np.ndarray, np.generic)):
        return _capsule(given, origin)
    try:
        array = np.asarray(given)
        if array.dtype.kind in "OSUT" or (wanted == "object" and array.size == 0):
            # NumPy's own strings lose their trailing nulls, and would take numbers as text.
            array = np.asarray(given, dtype=object)
    except (ValueError, NotImplementedError) as error:
        raise ValueError(f"{origin} is not an array: {error}") from None
    if array.dtype.kind == "O":
        if array.ndim == 0 and not isinstance(array.item(), (str, bytes)):
            kind = "None" if given is None else type(given).__name__
            raise TypeError(f"{origin} must be an array, a list or a number, not {kind}")
        return _strings(array, origin)
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)

    if array.dtype.kind in "biufc" and isinstance(given, (int, float, complex, list, tuple, range,
                                                          np.generic)):
        if wanted not in ("", "object"):
            array = _converted(array, wanted, origin)
        elif not _is_typed(given):
            array = _converted(array, _default_type(array), origin)
    if array.dtype.name not in _DTYPES:
        raise TypeError(f"{origin} has the element type {array.dtype}, which Sluice lacks")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
