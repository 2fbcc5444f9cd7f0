"""Loads values from outside data. pydantic validates it, with added validators for types that it lacks."""

from abc import ABCMeta
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from types import GenericAlias
from typing import Annotated, Any, NewType, Union, get_args, get_origin

from pydantic import (
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    PydanticSchemaGenerationError,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
)

from cotick.errors import ModelError
from cotick.values.annotations import (
    array_dtype,
    class_of,
    classes_in,
    field_types,
    is_typed_dict,
    is_union,
    unaliased,
)
from cotick.values.arrays import is_numpy, load_array
from cotick.values.codec import SCALARS, UnkeepableError
from cotick.values.codecs import optional_codecs
from cotick.values.registries import VariantBase


def name_of(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else str(annotation).replace("typing.", "")


def check_declared(annotation: Any) -> None:
    """An abstract class passes, since a subclass of it may have a codec."""
    for kind in classes_in(annotation):
        if not (_has_values(kind) or any(map(_has_values, _descendants(kind)))):
            raise UnkeepableError(kind)


def _has_values(kind: Any) -> bool:
    if kind is Callable or kind is type:
        return False
    is_abstract = isinstance(kind, ABCMeta) or kind is object or is_numpy(kind, "generic")
    return kind in SCALARS or is_abstract or is_typed_dict(kind) or bool(optional_codecs[kind])


def _descendants(kind: Any) -> Iterator[type]:
    for subclass in [] if kind is Callable or issubclass(kind, type) else kind.__subclasses__():
        yield subclass
        yield from _descendants(subclass)


def adapter_for(annotation: Any) -> TypeAdapter[Any]:
    try:
        check_declared(annotation)
    except UnkeepableError as error:
        raise ModelError(f"values of type {name_of(annotation)} cannot be sent or saved: {error}") from None
    if not _needs_teaching(annotation):
        with suppress(PydanticSchemaGenerationError):
            return TypeAdapter(annotation)
    # pydantic takes no configuration for a bare dataclass, but passes one down to it.
    wrapped = NewType("wrapped", _taught(annotation))  # type: ignore[misc]
    return TypeAdapter(wrapped, config=ConfigDict(arbitrary_types_allowed=True))


def validated(adapter: TypeAdapter[Any], data: Any, name: str) -> Any:
    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise ModelError(f"{data!r:.80} is not a valid {name} ({where}{first['msg']})") from None


def _loader(kind: type) -> Callable[[Any], Any] | None:
    codec = optional_codecs[kind]
    return codec.load if codec else None


def _needs_teaching(annotation: Any) -> bool:
    return any(map(_loader, classes_in(annotation)))


def _taught(annotation: Any) -> Any:
    """The annotation, with a validator on each type that pydantic could not load."""
    if not _needs_teaching(annotation):
        return annotation
    annotation = unaliased(annotation)
    origin, arguments, kind = get_origin(annotation), get_args(annotation), class_of(annotation)
    if origin is Annotated:
        return Annotated[(_taught(arguments[0]), *arguments[1:])]
    if is_union(annotation):
        return Union[tuple(map(_taught, arguments))]  # noqa: UP007
    if is_numpy(kind, "ndarray") and (dtype := array_dtype(annotation)):
        return Annotated[Any, PlainValidator(partial(_load, (), partial(load_array, dtype=dtype)))]
    if load := _loader(kind):
        return Annotated[Any, PlainValidator(partial(_load, kind, load))]
    if issubclass(kind, VariantBase):  # it loads its own fields
        return annotation
    if field_types(annotation) is not None:
        return Annotated[annotation, BeforeValidator(partial(_with_fields_loaded, annotation))]
    return origin[tuple(map(_taught, arguments))]


def _load(kind: Any, load: Callable[[Any], Any], data: Any) -> Any:
    try:
        return data if isinstance(data, kind) else load(data)
    except (TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise ValueError(str(error)) from None  # pydantic reports only a ValueError as invalid input


def _with_fields_loaded(record: Any, data: Any, info: ValidationInfo) -> Any:
    adapters = _field_adapters(record)

    def loaded(name: str, item: Any) -> Any:
        adapter = adapters.get(name)
        return adapter.validate_python({name: item}, context=info.context)[name] if adapter else item

    if isinstance(data, Mapping):
        return {name: loaded(name, item) for name, item in data.items()}
    if type(data) in (tuple, list) and len(data) <= len(adapters):
        return tuple(map(loaded, adapters, data))
    return data


@cache
def _field_adapters(record: Any) -> dict[str, TypeAdapter[Any] | None]:
    """Each adapter validates a value under its field's name, so that an error's location has the name."""
    return {
        name: adapter_for(GenericAlias(dict, (str, hint))) if _needs_teaching(hint) else None
        for name, hint in (field_types(record) or {}).items()
    }
