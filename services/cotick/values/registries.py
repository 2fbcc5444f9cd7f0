"""The names by which outside data may choose a class."""

from typing import Any, Final

_variants: Final[dict[str, Any]] = {}  # subclasses of Variant, by their `kind`
_content_types: Final[dict[str, Any]] = {}  # the ValueType of a message's content, by the message's type


class VariantBase:
    """Marks the classes whose plain data names them, for the modules that Variant itself depends on."""
