"""How values are checked, copied, compared, sent and saved.

Each class has one codec, which splits its values into parts and joins them again. Everything else here walks
those parts. So a value is the same whether it was copied, sent or restored.
"""

from cotick.values.codec import SCALARS, new_tuple
from cotick.values.codecs import register_type, with_fields
from cotick.values.copying import class_names, copied, equal
from cotick.values.plain_data import plain, recorded
from cotick.values.types import ValueType, message_content, message_type, value_type
from cotick.values.variant import Variant
from cotick.values.wire import decode, encode

__all__ = [
    "SCALARS",
    "ValueType",
    "Variant",
    "class_names",
    "copied",
    "decode",
    "encode",
    "equal",
    "message_content",
    "message_type",
    "new_tuple",
    "plain",
    "recorded",
    "register_type",
    "value_type",
    "with_fields",
]
