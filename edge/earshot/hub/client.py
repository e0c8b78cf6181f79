"""Creates a paho client, connects it, and runs its network I/O on the caller's thread."""

import select
import socket
import ssl
import time
from pathlib import Path

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from earshot.config.schema import Mqtt
from earshot.errors import EarshotError, UsageError

KEEPALIVE_S = 15
CONNECT_TIMEOUT_S = 15.0
# An MQTT 5 broker discards a larger packet instead of sending it to this client.
MAX_INCOMING_BYTES = 8192
_LOGIN_REFUSALS = ("Bad user name or password", "Not authorized")


class BrokerError(EarshotError):
    """The broker is unreachable or untrusted, or it refused or closed the connection."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason  # the name of the CONNACK's reason code, if there was one


def build_client(settings: Mqtt, client_id: str = "") -> Client:
    """With an empty `client_id`, the broker assigns a unique one."""
    broker = settings.broker
    websocket_path = broker and broker.websocket_path
    client = Client(
        CallbackAPIVersion.VERSION2,
        client_id,
        protocol=MQTTv5 if settings.protocol == "5" else MQTTv311,
        transport="websockets" if websocket_path else "tcp",
        reconnect_on_failure=False,
    )
    client.connect_timeout = CONNECT_TIMEOUT_S
    if websocket_path:
        client.ws_set_options(websocket_path)
    if settings.username:
        client.username_pw_set(settings.username, settings.password)
    if broker and broker.tls:
        client.tls_set_context(_create_tls_context(settings))
    return client


def connect(client: Client, settings: Mqtt) -> Properties:
    """Return the CONNACK's properties, or raise a BrokerError that names the cause."""
    broker = settings.broker
    if not broker:
        raise UsageError("no broker is set: give --mqtt, or mqtt.url in the config")
    properties = None
    if client.protocol == MQTTv5:
        properties = Properties(PacketTypes.CONNECT)
        properties.MaximumPacketSize = MAX_INCOMING_BYTES
    replies: list[tuple[ReasonCode, Properties]] = []
    client.on_connect = lambda _client, _data, _flags, *reply: replies.append(reply)
    try:
        client.connect(broker.host, broker.port, KEEPALIVE_S, properties=properties)
    except ssl.SSLCertVerificationError as error:
        message = f"the certificate of {broker} is not trusted: {error.verify_message}"
        raise BrokerError(message) from None
    except ssl.SSLError as error:
        raise BrokerError(f"TLS with {broker} failed: {error.reason or error}") from None
    except OSError as error:
        raise BrokerError(f"cannot reach {broker}: {error.strerror or error}") from None
    set_socket_option(client, socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    deadline = time.monotonic() + CONNECT_TIMEOUT_S
    while not replies and client.socket() and time.monotonic() < deadline:
        poll_client(client, 0.1)
    if replies and not replies[0][0].is_failure:
        return replies[0][1]
    if transport := client.socket():
        transport.close()
    reason = str(replies[0][0]) if replies else ""
    if not reason and time.monotonic() >= deadline:
        raise BrokerError(f"{broker} did not respond within {CONNECT_TIMEOUT_S:g} s")
    raise BrokerError(f"{broker} {_describe_refusal(reason, broker.tls)}", reason)


def poll_client(client: Client, timeout_s: float, *wakeup_fds: int) -> None:
    """Run one iteration of network I/O. A readable descriptor in `wakeup_fds` ends the wait.

    paho's `loop` and `loop_start` are not used: they make their wake-up socket pair by listening
    on a TCP port and accepting whichever local peer connects first.
    """
    if not (transport := client.socket()):
        return
    descriptor = transport.fileno()
    has_decrypted_data = hasattr(transport, "pending") and transport.pending() > 0
    readable, _, _ = select.select(
        [descriptor, *wakeup_fds],
        [descriptor] if client.want_write() else [],
        [],
        0 if has_decrypted_data else timeout_s,
    )
    if has_decrypted_data or descriptor in readable:
        client.loop_read()
    client.loop_write()
    client.loop_misc()


def set_socket_option(client: Client, level: int, option: int, value: int | bytes) -> None:
    """Goes through the descriptor, since paho's WebSocket wrapper has no `setsockopt`."""
    if transport := client.socket():
        with socket.socket(fileno=socket.dup(transport.fileno())) as duplicate:
            duplicate.setsockopt(level, option, value)


def _create_tls_context(settings: Mqtt) -> ssl.SSLContext:
    """Return a context that verifies the broker's certificate and host name."""
    for key in ("ca_file", "cert_file", "key_file"):
        try:
            if file := getattr(settings, key):
                Path(file).open("rb").close()
        except OSError as error:
            raise UsageError(f"mqtt.{key}: cannot read {file}: {error.strerror}") from None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except ssl.SSLError:
        raise UsageError(f"mqtt.ca_file: {settings.ca_file} is not a PEM certificate") from None
    # Python 3.13 turns this on, and it rejects the home-made CAs of Mosquitto's own guide.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        if settings.cert_file:
            # Without a password, OpenSSL would ask for one on the terminal and block.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except ssl.SSLError:
        raise UsageError(
            "mqtt.cert_file and mqtt.key_file must be a PEM certificate and its unencrypted key"
        ) from None
    return context


def _describe_refusal(reason: str, uses_tls: bool) -> str:
    if not reason:
        requirement = "a client certificate that it trusts" if uses_tls else "TLS (mqtts://)"
        return f"closed the connection; it may require {requirement}"
    if reason in _LOGIN_REFUSALS:
        return "refused the login; check mqtt.username and mqtt.password"
    if reason == "Unsupported protocol version":
        return 'does not support this MQTT version; set mqtt.protocol = "3.1.1"'
    return f"refused the connection: {reason}"
