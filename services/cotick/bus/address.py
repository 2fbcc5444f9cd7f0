"""Where a broker is, and how to log in to it. No repr, URL or error made here holds the login."""

import ipaddress
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, Self
from urllib.parse import unquote, urlsplit

from cotick.errors import InputError

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    """An MQTT broker's address, with the credentials to present to it."""

    host: str
    port: int
    tls: bool = False
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca_file: str | Path | None = None
    cert_file: str | Path | None = None
    key_file: str | Path | None = None

    @classmethod
    def parse(
        cls,
        url: str,
        *,
        username: str | None = None,
        password: str | None = None,
        password_file: str | Path | None = None,
        ca_file: str | Path | None = None,
        cert_file: str | Path | None = None,
        key_file: str | Path | None = None,
    ) -> Self:
        """Read `[mqtt[s]://][USER@]HOST[:PORT]`, and check the files now, before anything is started.

        An empty setting counts as absent, as an empty environment variable does.
        """
        host, port, tls, url_user = _split(url)
        username = username or url_user
        if password and password_file:
            raise InputError("the broker's password is given both directly and in a file; give one")
        if password_file:
            password = _read_password(Path(password_file))
        if password and not username:
            raise InputError("the broker's password needs a user name; set COTICK_USERNAME")
        if not tls and (ca_file or cert_file or key_file):
            raise InputError(
                f"certificate files are given, but the link to {host} is not encrypted; use mqtts://"
            )
        if key_file and not cert_file:
            raise InputError(f"the key {key_file} needs its certificate; set COTICK_CERT_FILE")
        files = (Path(file).absolute() if file else None for file in (ca_file, cert_file, key_file))
        broker = cls(host, port, tls, username, password or None, *files)
        broker.ssl_context()
        return broker

    @property
    def url(self) -> str:
        """The address alone, safe to print."""
        return f"{'mqtts' if self.tls else 'mqtt'}://{bracketed(self.host)}:{self.port}"

    def ssl_context(self) -> ssl.SSLContext | None:
        """A context that verifies the broker's certificate and name, or None without TLS."""
        if not self.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"cannot load the CA file {self.ca_file} as PEM: {error.strerror}") from error
        if self.cert_file:
            try:
                context.load_cert_chain(self.cert_file, self.key_file, password=self._refuse_passphrase)
            except OSError as error:
                raise InputError(
                    f"cannot load the certificate {self.cert_file} with the key in "
                    f"{self.key_file or 'the same file'} as PEM: {error.strerror}"
                ) from error
        return context

    def environment(self) -> dict[str, str]:
        """The environment variables that pass this broker to a child process, unseen by process lists.

        Absent settings are empty, so that they mask any that the child would inherit.
        """
        settings = {
            "COTICK_BROKER": self.url,
            "COTICK_USERNAME": self.username,
            "COTICK_PASSWORD": self.password,
            "COTICK_CA_FILE": self.ca_file,
            "COTICK_CERT_FILE": self.cert_file,
            "COTICK_KEY_FILE": self.key_file,
        }
        return {name: str(value or "") for name, value in settings.items()}

    def _refuse_passphrase(self) -> NoReturn:
        # OpenSSL would prompt on the terminal, and a service has nobody to answer.
        raise InputError(f"the key in {self.key_file or self.cert_file} is encrypted; give a plain one")


def _split(url: str) -> tuple[str, int, bool, str | None]:
    """The host, port, use of TLS and user in a URL."""
    scheme, rest = url.split("://", 1) if "://" in url else ("mqtt", url)
    # Check before parsing: a password with `/` or `#` would be parsed as a port, and shown in the error.
    if ":" in rest.rpartition("@")[0]:
        raise InputError(
            "the broker's URL holds a password, which would show in process lists; "
            "set COTICK_PASSWORD or use a password file"
        )
    # The user is left out of the message. So is a query, as some clients take a password there.
    shown = re.sub(r"[^/]*@", "", url.partition("?")[0])
    malformed = InputError(
        f"{shown!r} is not a broker's address as given; write just mqtt://HOST:PORT or mqtts://HOST:PORT"
    )
    try:
        parts = urlsplit(f"{scheme}://{rest}")
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        raise malformed from None
    surplus = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in _DEFAULT_PORTS or not host or " " in host or port == 0 or surplus:
        raise malformed
    user = unquote(parts.username) if parts.username else None
    return host, port or _DEFAULT_PORTS[parts.scheme], parts.scheme == "mqtts", user


def _read_password(file: Path) -> str:
    try:
        password = file.read_text(encoding="utf-8").rstrip("\r\n")
    except OSError as error:
        raise InputError(f"cannot read the password file {file}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise InputError(f"the password file {file} is not UTF-8 text") from None
    if not password:
        raise InputError(f"the password file {file} is empty")
    return password


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def bracketed(host: str) -> str:
    """The host as it is written before a port. An IPv6 address gets brackets."""
    return f"[{host}]" if ":" in host else host
