"""Checks the topics that a scenario gives a dialect, so that a mistake is reported before the run."""


def check_topic(option: str, template: str, *placeholders: str, wildcards: bool = False) -> None:
    try:
        topic = template.format_map(dict.fromkeys(placeholders, "x"))
    except (LookupError, ValueError, AttributeError, TypeError):
        known = " and ".join(f"{{{name}}}" for name in placeholders) or "nothing"
        raise ValueError(f"{option} is {template!r}, but it can have {known} in braces") from None
    if not topic:
        raise ValueError(f"{option} is empty; give an MQTT topic")
    levels = topic.split("/")
    if wildcards:
        levels = [level for level in levels[: -1 if levels[-1] == "#" else None] if level != "+"]
    if any("+" in level or "#" in level for level in levels):
        rule = "+ must be a whole level, and # the last" if wildcards else "it cannot have + or #"
        raise ValueError(f"{option} is {template!r}; {rule}")


def matching_topic(topic_filter: str) -> str:
    """A topic that matches the filter, for an emulator to publish on."""
    return topic_filter.replace("+", "device").replace("#", "device")
