"""Checks the connection to a device's broker, layer by layer: name, TCP, TLS, login, subscription."""

import secrets
import select
import socket
import ssl
import time
from collections.abc import Sequence
from typing import Final

from cotick.bus.address import Broker
from cotick.bus.connection import Counts, LoginError, MqttConnection, SubscriptionError, TlsError
from cotick.gateway.dialects import Frame
from cotick.gateway.doctor.findings import Examination, Fault, resolve
from cotick.gateway.doctor.traffic import Traffic

_PATIENCE_S: Final = 5.0
_KEEPALIVE_S: Final = 15


def examine_broker(broker: Broker, traffic: Traffic, examination: Examination) -> None:
    with _connect(broker, examination) as sock:
        examination.note("address", "ok", f"{broker.host} answers")
        if context := broker.ssl_context():
            _check_tls(broker, context, sock)
    counts = Counts()
    try:
        connection = _log_in(broker, ["#"], counts, examination)
    except SubscriptionError:
        examination.note("access", "unsure", "the broker refuses #, so only the dialect's topics are shown")
        try:
            connection = _log_in(broker, traffic.topics or ["#"], counts, Examination(lambda _: None))
        except SubscriptionError as error:
            raise Fault("access", str(error)) from None
    with connection.watched:
        try:
            with traffic.listening() as deadline:
                _listen(connection, traffic, deadline)
        finally:
            connection.finish(_PATIENCE_S)
    if counts.retained:
        examination.note(
            "traffic", "unsure", f"retained messages are old, so a run ignores them: {counts.retained} here"
        )


def _connect(broker: Broker, examination: Examination) -> socket.socket:
    failures: list[OSError] = []
    for _, address in resolve(broker.host, broker.port, socket.SOCK_STREAM):
        try:
            return socket.create_connection(address[:2], _PATIENCE_S)
        except OSError as error:
            failures.append(error)
    if any(isinstance(error, ConnectionRefusedError) for error in failures):
        examination.note("address", "ok", f"{broker.host} answers")
        raise Fault(
            "port",
            f"nothing listens on port {broker.port}; MQTT is usually on 1883, and with TLS on 8883. "
            "Is the broker running, and open to other machines?",
        )
    raise Fault(
        "address",
        f"{broker.host} does not answer ({failures[0].strerror or failures[0]}); check the address and the "
        f"cable, and that no firewall drops port {broker.port}",
    )


def _check_tls(broker: Broker, context: ssl.SSLContext, sock: socket.socket) -> None:
    try:
        context.wrap_socket(sock, server_hostname=broker.host).close()
    except ssl.SSLCertVerificationError as error:
        raise Fault(
            "certificate",
            f"the broker's certificate is not accepted: {error.verify_message.rstrip('.')}; "
            "check the CA file, the name that the certificate was made for, and this machine's date",
        ) from None
    except OSError as error:
        if not _is_alert(error):  # the login check reports alerts: TLS 1.3 sends them only then
            raise Fault("port", f"port {broker.port} is open, but does not speak TLS; try mqtt://") from None


def _is_alert(error: OSError) -> bool:
    return isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or "")


def _speaks_tls(broker: Broker) -> bool:
    context = ssl.create_default_context()
    try:
        with socket.create_connection((broker.host, broker.port), _PATIENCE_S) as sock:
            context.wrap_socket(sock, server_hostname=broker.host).close()
    except OSError as error:
        return isinstance(error, ssl.SSLCertVerificationError) or _is_alert(error)
    return True


def _log_in(
    broker: Broker, topics: Sequence[str], counts: Counts, examination: Examination
) -> MqttConnection:
    def passed(login: bool) -> None:
        examination.note("port", "ok", f"an MQTT broker listens on port {broker.port}")
        if broker.tls:
            examination.note("certificate", "ok", "each side accepts the other")
        if login:
            examination.note(
                "password", "ok", "the login is accepted" if broker.username else "none is needed"
            )

    connection = MqttConnection(broker, f"cotick{secrets.token_hex(8)}", counts, lambda: None)
    try:
        connection.establish(broker.ssl_context(), topics, None, _KEEPALIVE_S)
    except TlsError as error:
        mend = (
            "refuses our certificate"
            if broker.cert_file
            else "wants a client certificate, or other TLS settings"
        )
        raise Fault("certificate", f"the broker {mend} ({error.cause})") from None
    except LoginError as error:
        passed(login=False)
        refused = "this user name and password" if broker.password else "a login with no password"
        raise Fault(
            "password",
            f"the broker refuses {refused} ({error.cause}); give a user name, and a password file or "
            "COTICK_DEVICE_PASSWORD",
        ) from None
    except SubscriptionError:
        passed(login=True)
        raise
    except OSError as error:
        if not broker.tls and _speaks_tls(broker):
            raise Fault("port", f"port {broker.port} speaks TLS; try mqtts://") from None
        cause = str(error.strerror or error).partition(", as when")[0]
        raise Fault(
            "port", f"port {broker.port} is open, but no MQTT 3.1.1 broker serves it: {cause}"
        ) from None
    passed(login=True)
    return connection


def _listen(connection: MqttConnection, traffic: Traffic, deadline: float) -> None:
    while (left_s := deadline - time.monotonic()) > 0:
        connection.keep_alive()
        packets, more = connection.receive()
        for topic, payload in packets:
            traffic.add(topic, Frame(topic, payload))
        if not connection.alive:
            raise Fault(
                "access", "the broker hung up after the subscription; check its log and its access list"
            )
        if not more:
            select.select([connection.watched], [], [], min(left_s, 1.0))
