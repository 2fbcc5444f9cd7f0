"""The page as one document, which loads nothing else and can run no script but its own."""

import base64
import hashlib
import html
from functools import cache
from importlib.resources import files
from string import Template
from typing import Final

_SCRIPTS: Final = (
    *("tools", "words", "canvas", "store", "outcome", "controls", "shapes", "scene", "diagram"),
    *("inspector", "timeline", "plots", "charts", "log", "health", "feed", "main"),
)


@cache
def asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def stylesheet() -> str:
    return asset("page.css")


def _script() -> str:
    return "\n".join(['"use strict";', *(asset(f"{name}.js") for name in _SCRIPTS)])


def security_policy(*, live: bool) -> str:
    return (
        f"default-src 'none'; script-src {_hash(_script())}; style-src {_hash(stylesheet())}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ) + ("; connect-src 'self'; worker-src 'self'" if live else "")


def document(title: str, stored: bytes | None = None) -> bytes:
    """The report of the `stored` JSON, or the live page if there is none."""
    page = Template(asset("page.html")).substitute(
        title=html.escape(title),
        policy=security_policy(live=stored is None),
        style=stylesheet(),
        script=_script(),
        # In JSON, `<` occurs only in strings, where it could end the script element or begin a comment.
        stored=(stored or b"null").decode().replace("<", "\\u003c"),
    )
    return page.encode()


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
