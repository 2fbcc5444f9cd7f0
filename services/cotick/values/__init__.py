"""What a value is: how it is checked, copied, compared, sent and kept."""

from cotick.values.types import SCALARS, ValueType, Variant, message_content, message_type, plain, value_type

__all__ = ["SCALARS", "ValueType", "Variant", "message_content", "message_type", "plain", "value_type"]
