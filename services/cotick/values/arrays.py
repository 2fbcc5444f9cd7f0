"""numpy's arrays, scalars and generators. numpy is imported only by a process that meets one."""

import base64
import hashlib
import math
import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any, Final

from cotick.values.codec import SCALARS, Codec, UnkeepableError, always, never

LARGEST_RECORDED: Final = 256  # elements; a larger array is recorded as a summary
ARRAY_MEASURES: Final = ("min", "max", "mean", "sum", "size", "shape")
_LARGEST_COPIED_BYTES: Final = 65536  # a larger array is encoded as a view of its memory
_BIT_GENERATORS: Final = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")

# A process may receive classes of these modules before it has imported numpy.
NUMPY_NAMES: Final = frozenset({"numpy", "numpy.random", "numpy.ma", "numpy.rec", "numpy.char"})


def numpy() -> Any:
    import numpy

    return numpy


def is_numpy(kind: Any, *names: str) -> bool:
    """Whether a class derives from one of these classes of numpy."""
    module = sys.modules.get("numpy")
    return bool(
        module and isinstance(kind, type) and any(issubclass(kind, getattr(module, n)) for n in names)
    )


def is_array(value: Any) -> bool:
    return (module := sys.modules.get("numpy")) is not None and isinstance(value, module.ndarray)


def is_array_subclass(kind: Any) -> bool:
    """Whether this subclass of ndarray is fully described by its elements and attributes, as a matrix is."""
    is_subclass = is_numpy(kind, "ndarray") and kind is not numpy().ndarray
    return is_subclass and not (hasattr(kind, "mask") or is_numpy(kind, "memmap"))


def is_read_only(value: Any) -> bool:
    """Whether it is an array whose elements cannot be changed, through it or through another view."""
    if not is_array(value) or type(value) is not numpy().ndarray or value.dtype.hasobject:
        return False
    return not value.flags.writeable and (value.base is None or is_read_only(value.base))


def public_name(kind: type) -> str | None:
    """A numpy class's public name, such as `numpy.random:Generator`. Its private module may change."""
    module = ".".join(kind.__module__.split(".")[:2])
    if module in NUMPY_NAMES and getattr(import_module(module), kind.__name__, None) is kind:
        return f"{module}:{kind.__name__}"
    return None


def numpy_codec(kind: Any) -> Codec | None:
    np = numpy()
    if kind is np.ndarray:
        return Codec(_split, _join, load=load_array)
    if issubclass(kind, np.generic):
        is_frozen = never if issubclass(kind, np.void) else always
        load = partial(_load_number, kind) if np.dtype(kind).kind in "biufc" else kind
        return Codec(lambda value: _split(np.asarray(value)), lambda *data: _join(*data)[()], is_frozen, load)
    if kind.__name__ == "MaskedArray":
        return Codec(
            lambda value: (bool(value.hardmask), [value.data, value.mask, value.fill_value]),
            lambda hard, parts: kind(parts[0], parts[1], fill_value=parts[2], hard_mask=hard),
            load=lambda data: kind(load_array(data)),
        )
    if kind is np.random.Generator:
        return Codec(
            lambda rng: (None, [rng.bit_generator]), lambda _, p: kind(*p), load=np.random.default_rng
        )
    if kind is np.random.SeedSequence:
        return Codec(lambda seeds: (None, [seeds.state]), lambda _, parts: kind(**parts[0]), load=kind)
    if kind.__name__ in _BIT_GENERATORS:
        return Codec(lambda bits: (None, [bits.seed_seq, bits.state]), partial(_join_bit_generator, kind))
    return None


def _load_number(kind: Any, data: Any) -> Any:
    if (array := numpy().asarray(data)).ndim:
        raise ValueError("it is more than one number")
    return cast(array, kind)[()]


def _join_bit_generator(kind: Any, _: None, parts: list[Any]) -> Any:
    bits = kind(parts[0] or 0)
    bits.state = parts[1]
    return bits


def describe(dtype: Any) -> Any:
    if dtype.names is not None:
        fields = tuple((name, describe(dtype[name]), dtype.fields[name][1]) for name in dtype.names)
        return fields, dtype.itemsize, dtype.isalignedstruct
    if dtype.subdtype:
        return describe(dtype.base), dtype.shape
    if dtype.kind == "T":
        missing = (dtype.na_object,) if hasattr(dtype, "na_object") else ()
        if missing and type(*missing) not in SCALARS:
            raise UnkeepableError(type(*missing))
        return "T", dtype.coerce, *missing
    # `<i8` does not distinguish `long long` from `long`, which are different classes.
    return dtype.str[0] + dtype.char if dtype.char in "qQ" else dtype.str


def described(description: Any) -> Any:
    if isinstance(description, str):
        return numpy().dtype(description)
    if description[0] == "T":
        return numpy().dtypes.StringDType(**dict(zip(("coerce", "na_object"), description[1:], strict=False)))
    if len(description) == 2:
        return numpy().dtype((described(description[0]), description[1]))
    fields, size, aligned = description
    names, formats, offsets = zip(*fields, strict=True)
    layout = {"names": names, "formats": [*map(described, formats)], "offsets": offsets, "itemsize": size}
    return numpy().dtype(layout, align=aligned)


def _order(array: Any) -> str:
    return "F" if array.flags.fnc else "C"


def copy_array(array: Any) -> Any:
    """The same as splitting and joining, for an array that holds no objects."""
    copy = array.copy(_order(array))
    if not array.flags.writeable:
        copy.flags.writeable = False
    return copy


def _split(array: Any) -> tuple[Any, list[Any]]:
    order = _order(array)
    header = (describe(array.dtype), array.shape, order, array.flags.writeable)
    if array.dtype.hasobject:
        return (*header, None), array.ravel(order).tolist()
    if array.nbytes <= _LARGEST_COPIED_BYTES:
        return (*header, array.tobytes(order)), []
    return (*header, array.ravel(order).view("u1").data), []


def _join(header: Any, items: list[Any]) -> Any:
    description, shape, order, writeable, data = header
    dtype, size = described(description), math.prod(shape)
    if dtype.hasobject:  # never from bytes, which numpy would use as pointers
        array = numpy().fromiter(items, dtype, len(items)).reshape(shape, order=order).copy(order)
    elif len(data) == size * dtype.itemsize:
        array = numpy().ndarray(shape, dtype, data, order=order).copy(order)
    else:
        raise ValueError(f"{len(data)} bytes are not an array of {dtype} with the shape {shape}")
    array.flags.writeable = writeable
    return array


def items_of(value: Any) -> Any:
    """An array as nested lists, or a numpy scalar as Python's. Dates are text, and durations seconds."""
    kind = value.dtype.kind
    if kind == "m" and numpy().datetime_data(value.dtype)[0] not in ("Y", "M"):  # those vary in length
        return (value / numpy().timedelta64(1, "s")).tolist()
    if kind in "Mm":
        return value.astype(str).tolist()
    if value.dtype.char in "gG":  # long doubles have no Python type
        return value.astype(float if kind == "f" else complex).tolist()
    return value.tolist()


def dtype_name(dtype: Any) -> Any:
    if dtype.names is None:
        return "T" if dtype.kind == "T" else str(dtype)
    return tuple((name, dtype_name(dtype[name].base), dtype[name].shape) for name in dtype.names)


def _named_dtype(name: Any) -> Any:
    return (
        name if isinstance(name, str) else [(n, _named_dtype(base), tuple(shape)) for n, base, shape in name]
    )


def statistics(array: Any) -> dict[str, Any]:
    """The minimum, maximum and mean of an array of real numbers. Empty for any other array."""
    if array.dtype.kind not in "biuf" or not array.size:
        return {}
    with numpy().errstate(all="ignore"):
        mean = numpy().ascontiguousarray(array).mean(dtype=float)  # the order of a sum changes its rounding
    return {"min": items_of(array.min()), "max": items_of(array.max()), "mean": float(mean)}


def array_part(array: Any, name: str) -> Any:
    """One step of a dotted path into an array: a field, an index or a measure. None if there is none."""
    if name in (array.dtype.names or ()):
        return array[name]
    if name.removeprefix("-").isdecimal():
        return array[int(name), ...] if array.ndim and -len(array) <= int(name) < len(array) else None
    if name in ("size", "shape"):
        return getattr(array, name)
    if name not in ARRAY_MEASURES or array.dtype.kind not in "biuf":
        return None
    if name == "mean" and array.size:
        return statistics(array)["mean"]
    return getattr(array, name)() if array.size or name == "sum" else math.nan


def content_hash(array: Any) -> str:
    """A structured array is hashed field by field, because its padding bytes are arbitrary."""
    if array.dtype.names is not None:
        return short_hash("".join(content_hash(array[name]) for name in array.dtype.names).encode())
    if array.dtype.char in "gG":
        array = array.astype(complex)
    return short_hash(numpy().ascontiguousarray(array).reshape(-1).view("u1").data)


def short_hash(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def is_recorded_array(data: Any) -> bool:
    return (
        isinstance(data, Mapping)
        and "dtype" in data
        and "shape" in data
        and ("values" in data or "hash" in data)
    )


def load_array(data: Any, dtype: Any = None) -> Any:
    """Makes an array from nested sequences, or from its recorded form."""
    np = numpy()
    if is_recorded_array(data):
        if "values" not in data:
            raise ValueError(
                f"the record keeps only a summary of an array of over {LARGEST_RECORDED} elements"
            )
        stated, shape = np.dtype(_named_dtype(data["dtype"])), tuple(data["shape"])
        items = [data["values"]]
        for _ in shape:
            items = [item for row in items for item in row]
        if stated.names is not None:
            items = [*map(tuple, items)]
        elif stated.kind in "SV":  # JSON holds bytes as base64
            items = [base64.urlsafe_b64decode(item) if isinstance(item, str) else item for item in items]
        data = np.fromiter(items, stated, len(items)).reshape(shape).copy()
    elif isinstance(data, str | Mapping) or data is None:
        raise ValueError("an array is written as a list, or as a list of lists")
    array = data if is_array(data) else np.array(data)
    return array if dtype is None else cast(array, dtype)


def cast(array: Any, dtype: Any) -> Any:
    """Casts to the scalar type of an `NDArray[...]`. Only floating-point numbers may be rounded."""
    np = numpy()
    if np.issubdtype(array.dtype, dtype):
        return array
    concrete = {np.floating: float, np.inexact: float, np.number: float, np.complexfloating: complex}
    concrete |= {np.integer: int, np.signedinteger: int, np.unsignedinteger: np.uint64}
    with np.errstate(all="ignore"):
        if array.dtype.kind != "c" or np.issubdtype(dtype, np.complexfloating):
            result = array.astype(concrete.get(dtype, dtype))
            if _is_faithful(result, array):
                return result
    raise ValueError(f"an array of {array.dtype} would lose values as {dtype.__name__}")


def _is_faithful(result: Any, given: Any) -> bool:
    np = numpy()
    if result.dtype.kind in "biu":
        return bool(np.array_equal(result, given))
    if result.dtype.kind not in "fc":
        return True
    if given.dtype.kind in "biu":  # cast back, since a comparison would round the integers too
        return bool(np.array_equal(result.real.astype(given.dtype), given))
    if given.dtype.kind in "fc":
        return bool(np.array_equal(np.isfinite(result), np.isfinite(given)))
    return all(item is not None for item in given.flat)
