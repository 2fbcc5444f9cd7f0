"""Compiles an annotation into a function that checks an emitted value and copies it.

An instance of the declared class keeps its own class, and only its parts are checked. Any other value is
converted like outside data.
"""

import dataclasses
from abc import ABCMeta
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from itertools import cycle
from operator import call, is_
from types import NoneType
from typing import Annotated, Any, Final, Literal, TypeAlias, get_args, get_origin

from pydantic import BaseModel

from cotick.errors import ModelError
from cotick.values.annotations import array_dtype, class_of, field_types, is_typed_dict, is_union, unaliased
from cotick.values.arrays import is_array, is_numpy, items_of
from cotick.values.codec import SCALARS, PerClass, always, registered
from cotick.values.codecs import codecs, is_named_tuple, optional_codecs, plain_fields
from cotick.values.copying import copied, identical, sharing_test
from cotick.values.loading import adapter_for, name_of, validated
from cotick.values.plain_data import plain
from cotick.values.standard import STANDARD, in_order

Conform: TypeAlias = Callable[[Any], Any]

_SEQUENCES: Final = (tuple, list, set, frozenset, deque)
_RECORD: Final = """
def compiled(value):
    try: {0}
    except ModelError: return conform(value)  # which names the field
    return value if {1} else join(None, [new_{2}])
"""
_NUMBERS: Final = frozenset({bool, int, float})


def exact_types(annotation: Any) -> frozenset[type]:
    """The classes whose instances need no check or copy."""
    annotation = unaliased(annotation)
    if annotation is Any or annotation is object:
        return SCALARS
    if is_union(annotation):
        return frozenset().union(*map(exact_types, get_args(annotation)))
    is_exact = isinstance(annotation, type) and (annotation in SCALARS or issubclass(annotation, Enum))
    return frozenset({annotation} if is_exact else ())


def conformer(annotation: Any) -> Conform:
    annotation = unaliased(annotation)
    origin, arguments, kind = get_origin(annotation), get_args(annotation), class_of(annotation)
    if annotation is Any or annotation is object:
        return copied
    convert = _converter(annotation)
    if origin is Annotated:
        return _constrained(annotation, convert)
    if is_union(annotation):
        return _union(annotation, convert)
    if origin is Literal:
        options = {kind: [o for o in arguments if type(o) is kind] for kind in map(type, arguments)}
        return lambda value: (
            value if type(value) in options and value in options[type(value)] else convert(value)
        )
    if kind is None:
        return convert
    if kind in _NUMBERS:
        return _number(kind, convert)
    if kind in SCALARS:
        return lambda v: v if type(v) is kind else copied(v) if _is_kept_as(v, kind) else convert(v)
    if is_numpy(kind, "ndarray") and (dtype := array_dtype(annotation)):
        return lambda v: copied(v) if is_array(v) and issubclass(v.dtype.type, dtype) else convert(v)
    if is_typed_dict(origin or annotation):
        return _typed_dict(annotation, convert)
    if dataclasses.is_dataclass(kind) or is_named_tuple(kind):
        return _record(annotation, kind, convert)
    if arguments and issubclass(kind, Iterable) and kind.__module__.startswith(("builtins", "collections")):
        return _collection(kind, arguments, convert)
    if kind in (*_SEQUENCES, dict):
        return _collection(kind, {tuple: (Any, ...), dict: (Any, Any)}.get(kind, (Any,)), convert)
    return lambda value: copied(value) if _is_kept_as(value, kind) else convert(value)


def _is_kept_as(value: Any, kind: type) -> bool:
    try:
        return isinstance(value, kind) and (type(value) in SCALARS or bool(optional_codecs[type(value)]))
    except TypeError:  # a protocol that cannot be checked at run time
        return True


def _validator(annotation: Any) -> Conform:
    adapter, name = cache(partial(adapter_for, annotation)), name_of(annotation)
    return lambda data: validated(adapter(), data, name)


def _converter(annotation: Any) -> Conform:
    validate = _validator(annotation)

    def load(value: Any) -> Any:
        # Try the value itself first, so that the instances within it keep their classes.
        if isinstance(value, dict | tuple | list) or is_array(value):
            with suppress(ModelError):
                return copied(validate(value))
        return copied(validate(plain(value)))

    def convert(value: Any) -> Any:
        _check_classes_kept(value, loaded := load(value))
        return loaded

    return convert


def _check_classes_kept(given: Any, loaded: Any) -> None:
    """Plain data may be converted to a record or an enum member. Those are never converted to each other."""
    if type(given) in SCALARS:
        return
    if type(given) is not type(loaded) and _has_meaning(given) and _has_meaning(loaded):
        name, other = type(given).__name__, type(loaded).__name__
        if name == other:
            raise ModelError(f"two classes are called {name}; if its code has run again, use the new class")
        raise ModelError(f"a {name} would arrive as a {other}; declare its own type, or a base class of both")
    if isinstance(given, Mapping):
        for key, item in given.items():
            part = loaded.get(key) if isinstance(loaded, Mapping) else getattr(loaded, str(key), None)
            _check_classes_kept(item, part)
    elif isinstance(given, tuple | list) and isinstance(loaded, tuple | list):
        for item, part in zip(given, loaded, strict=False):
            _check_classes_kept(item, part)


def _has_meaning(value: Any) -> bool:
    return _is_record(value) or isinstance(value, Enum) or is_named_tuple(type(value))


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) or isinstance(value, BaseModel)


def _number(kind: type, convert: Conform) -> Conform:
    def conform(value: Any) -> Any:
        given = type(value)
        if given is kind:
            return value
        if given is int and kind is float and value.bit_length() < 1000:
            return float(value)
        if is_numpy(given, "number", "bool_"):
            return conform(items_of(value))
        return copied(value) if given is not bool and _is_kept_as(value, kind) else convert(value)

    return conform


def _constrained(annotation: Any, convert: Conform) -> Conform:
    """Constraints and validators may refuse a value of the right type, but cannot change it."""
    inner, validate = conformer(get_args(annotation)[0]), _validator(annotation)

    def conform(value: Any) -> Any:
        try:
            result = inner(value)
        except ModelError:
            return convert(value)
        validate(value if type(value) in SCALARS else copied(result))
        return result

    return conform


def _union(annotation: Any, convert: Conform) -> Conform:
    exact = exact_types(annotation)
    options = [(class_of(o), conformer(o)) for o in get_args(annotation) if o is not NoneType]
    if len(options) == 1:
        only = options[0][1]
        return lambda value: value if type(value) in exact else only(value)

    @cache
    def candidates(given: Any) -> list[Conform]:
        """The options of the value's own class, or else of a base, or else of a similar collection."""
        tests: list[Callable[[Any], bool]] = [
            lambda kind: kind is given,
            lambda kind: given not in SCALARS and (kind is None or kind in given.__mro__),
            lambda kind: given not in SCALARS and isinstance(kind, ABCMeta) and _derives(given, kind),
            lambda kind: kind in _SEQUENCES and issubclass(given, _SEQUENCES),
        ]
        return next(filter(None, ([each for kind, each in options if test(kind)] for test in tests)), [])

    def conform(value: Any) -> Any:
        if type(value) in exact:
            return value
        fitting, results = candidates(value.__class__), []
        if len(fitting) == 1 and _is_record(value):
            return fitting[0](value)
        for option in fitting:
            with suppress(ModelError):
                results.append(option(value))
                if len(fitting) == 1 or identical(results[-1], value):
                    return results[-1]
        if not results and is_numpy(type(value), "number", "bool_"):
            return conform(items_of(value))
        return results[0] if results else convert(value)

    return conform


def _derives(given: type, kind: type) -> bool:
    try:
        return issubclass(given, kind)
    except TypeError:  # a protocol that cannot be checked at run time
        return True


def _collection(kind: Any, arguments: tuple[Any, ...], convert: Conform) -> Conform:
    is_mapping = issubclass(kind, Mapping)
    length = len(arguments) if kind is tuple and ... not in arguments else None
    hints = (*arguments, int)[:2] if is_mapping else [hint for hint in arguments if hint is not ...]
    each, exact = [*map(conformer, hints)], frozenset.intersection(*map(exact_types, hints))
    concrete = kind if kind in STANDARD else dict if is_mapping else tuple

    def conform_all(parts: Any) -> list[Any]:
        if exact and exact.issuperset(map(type, parts)):
            return [*parts]
        return [*map(each[0], parts)] if len(each) == 1 else [*map(call, cycle(each), parts)]

    def conform(value: Any) -> Any:
        given = type(value)
        if given is kind and length is None:  # the commonest cases, without the codec
            if kind is list:
                return conform_all(value)
            if kind is dict:
                return {each[0](key): each[1](item) for key, item in value.items()}
        if not isinstance(value, Mapping if is_mapping else _SEQUENCES):
            is_kept = (given is range or is_array(value)) and isinstance(value, kind)
            return copied(value) if is_kept else convert(value)
        if length is not None and len(value) != length:
            return convert(value)
        if isinstance(value, kind) and (codec := optional_codecs[given]) and given not in registered:
            header, parts = codec.split(value)
            if given not in STANDARD and header is not None:  # a subclass: its content, then its attributes
                return codec.join(header, [conform(parts[0]), *map(copied, parts[1:])])
            if not callable(header) or kind is given:
                items = conform_all(parts)
                is_same = codec.is_frozen(value) and all(map(is_, items, parts))
                return value if is_same else codec.join(header, items)
        if is_mapping:
            return STANDARD[concrete].join(None, conform_all(STANDARD[dict].split(value)[1]))
        items = conform_all(in_order(value) if isinstance(value, set | frozenset) else value)
        try:
            return concrete(in_order(items) if concrete in (set, frozenset) else items)
        except TypeError:  # a list cannot be a member of a set, but its plain form can
            return convert(plain(value))

    return conform


def _typed_dict(annotation: Any, convert: Conform) -> Conform:
    required = (get_origin(annotation) or annotation).__required_keys__
    fields = cache(lambda: {name: conformer(hint) for name, hint in (field_types(annotation) or {}).items()})

    def conform(value: Any) -> Any:
        if not (isinstance(value, dict) and required <= value.keys()):
            return convert(value)
        declared = {name: each(value[name]) for name, each in fields().items() if name in value}
        return declared | {name: copied(item) for name, item in value.items() if name not in declared}

    return conform


def _record(annotation: Any, kind: type, convert: Conform) -> Conform:
    """Compiles the fields on first use, because they may name classes that are defined later."""
    bound = cache(partial(_of_fields, annotation)) if get_args(annotation) else None

    def conform(value: Any) -> Any:
        if not isinstance(value, kind):
            return convert(value)
        return (bound() if bound and type(value) is kind else _by_own_fields[type(value)])(value)

    return conform


def _of_fields(annotation: Any) -> Conform:
    kind = get_origin(annotation) or annotation
    hints, codec, is_shared = field_types(annotation), codecs[kind], sharing_test(kind)
    if not hints or (is_named_tuple(kind) and kind.__dictoffset__):  # such a tuple's parts are not its fields
        return copied
    fields = {name: conformer(hint) for name, hint in hints.items()}

    def conform(value: Any) -> Any:
        names, parts = codec.split(value)
        items = []
        for name, part in zip(names or fields, parts, strict=False):
            try:
                items.append(fields.get(name, copied)(part))
            except ModelError as error:
                raise ModelError(f"{kind.__name__}.{name}: {error}") from None
        return value if is_shared(value) and all(map(is_, items, parts)) else codec.join(names, items)

    names = plain_fields(kind) if is_shared is always else []
    if not (names and fields.keys() >= set(names)):
        return conform
    scope = {"conform": conform, "join": codec.join, "ModelError": ModelError}
    for name in names:
        scope |= {f"exact_{name}": exact_types(hints[name]), f"conform_{name}": fields[name]}
    checks = "; ".join(f"new_{n} = x if type(x := value.{n}) in exact_{n} else conform_{n}(x)" for n in names)
    exec(
        _RECORD.format(checks, " and ".join(f"new_{n} is value.{n}" for n in names), ", new_".join(names)),
        scope,
    )
    return scope["compiled"]  # type: ignore[return-value]


_by_own_fields: Final = PerClass(_of_fields)
