"""Recognises private keys and password files, which must stay out of an image.

A key is known by its content. A password can be any text, so a file may only be suspected of holding one.
"""

import os
import re
from pathlib import Path
from typing import Final

from cotick.errors import InputError

_HEAD_BYTES: Final = 1024 * 1024
_LONGEST_PASSWORD_BYTES: Final = 256

# The body must follow, since a library's source may hold the first line alone. JSON escapes the line ends.
_TEXT_KEY: Final = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-{4,5}(?:\s|\\[rn]|[\w-]+: [^\r\n\\]*+){1,200}[A-Za-z0-9+/]{40}"
)
_KEY_OPENING: Final = re.compile(
    rb"""\x30(?:[\x20-\x80]|\x81.|\x82..)                     # a DER sequence, which holds
         (?: \x02\x01(?:\x00[\x02\x30]|\x01[\x04\x30]|\x03\x30)  # PKCS 1 or 8, SEC 1, PKCS 12,
           | \x30.\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05 )     # or encrypted PKCS 8
       | \xfe\xed\xfe\xed                                        # a Java key store
       | PuTTY-User-Key-File""",
    re.VERBOSE | re.DOTALL,
)
_HASHED_LOGIN: Final = re.compile(rb":\$(?:[1567]|2[aby]|y|apr1|argon2\w*)\$[\w$./+=,]{20}")
_TELLING_NAME: Final = re.compile(
    r"pass(?:word|wd|phrase)|(?<![a-z])(?:pwd?|pwfile|secrets?|credentials?)(?![a-z])|\.(?:pass|token|env)$",
    re.IGNORECASE,
)
_PLAINLY_DATA: Final = re.compile(rb"[-+]?(?:\d{1,3}|\d*\.\d+)|\{.*\}|\[.*\]")  # four digits may be a PIN
_SOURCE_SUFFIXES: Final = (".py", ".pyi", ".js", ".mjs", ".cjs", ".ts", ".sh")
_PASSWORD_VARIABLE: Final = re.compile(r"COTICK_PASSWORD|COTICK_DEVICE_PASSWORD(_\w+)?")
_FILE_VARIABLES: Final = {"COTICK_PASSWORD_FILE": "a password", "COTICK_KEY_FILE": "a private key"}


def secret_in(file: Path) -> str | None:
    """What the file is known to hold: "a private key" or "a password"."""
    head = _head(file)
    if _TEXT_KEY.search(head) or _KEY_OPENING.match(head):
        return "a private key"
    variables = filter(_PASSWORD_VARIABLE.fullmatch, os.environ)
    passwords = {os.fsencode(os.environ[name]).strip() for name in variables} - {b""}
    if head.strip() in passwords or _HASHED_LOGIN.search(head):
        return "a password"
    for variable, secret in _FILE_VARIABLES.items():
        if (named := os.environ.get(variable)) and Path(named).resolve() == file.resolve():
            return secret
    return None


def may_hold_password(file: Path, *, login_in_use: bool) -> bool:
    """Where a login is in use, its password may lie in any file of one short line."""
    if file.suffix in _SOURCE_SUFFIXES or file.name == "requirements.txt" or "node_modules" in file.parts:
        return False
    if _TELLING_NAME.search(file.name):
        return True
    if not login_in_use or file.stat().st_size > _LONGEST_PASSWORD_BYTES:
        return False
    lines = _head(file).strip().splitlines()
    return len(lines) == 1 and not _PLAINLY_DATA.fullmatch(lines[0])


def refuse_secret(file: Path) -> None:
    if secret := secret_in(file):
        raise InputError(
            f"{file} holds {secret}, which is never copied into a deployment; "
            "keep that in a file of its own, outside the scenario's folder"
        )


def _head(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(_HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
