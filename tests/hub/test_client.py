import socket
import subprocess

import pytest
from fixtures.broker import Broker, find_free_port, wait_until

from earshot.config.schema import Mqtt
from earshot.errors import UsageError
from earshot.hub.client import BrokerError, build_client, connect
from earshot.hub.connection import Connection
from earshot_benchmarks.harness.sensor_process import SensorProcess


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A private CA with a broker and a sensor certificate, and a second, untrusted CA."""
    directory = tmp_path_factory.mktemp("pem")

    def create_certificate(name, options=""):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)

    create_certificate("ca")
    create_certificate("untrusted")
    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    create_certificate("broker", f"{signed} -addext subjectAltName=IP:127.0.0.1")
    create_certificate("sensor", signed)
    return lambda name: str(directory / name)


def create_tls_broker(pem, settings=""):
    files = f"cafile {pem('ca.crt')}\ncertfile {pem('broker.crt')}\nkeyfile {pem('broker.key')}"
    return Broker(f"{files}\n{settings}")


def log_in(**settings):
    client = build_client(Mqtt(**settings))
    connect(client, Mqtt(**settings))
    assert client.is_connected()
    assert client.socket().getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    client.disconnect()


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_login_is_accepted_or_reported_as_refused(protocol):
    with Broker(login=("ear", "pä ss")) as broker:
        log_in(url=broker.url, protocol=protocol, username="ear", password="pä ss")
        for login in ({"username": "ear", "password": "s3cret"}, {}):
            with pytest.raises(BrokerError, match="refused the login") as refusal:
                log_in(url=broker.url, protocol=protocol, **login)
            assert "s3cret" not in str(refusal.value)


def test_tls_is_verified_against_the_private_ca_and_the_host_name(pem):
    with create_tls_broker(pem) as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        log_in(url=url, ca_file=pem("ca.crt"))
        for untrusted in (
            {"url": url},
            {"url": url, "ca_file": pem("untrusted.crt")},
            {"url": f"mqtts://localhost:{broker.port}", "ca_file": pem("ca.crt")},
        ):
            with pytest.raises(BrokerError, match="is not trusted"):
                log_in(**untrusted)
        with pytest.raises(BrokerError, match="may require TLS"):
            log_in(url=broker.url)


def test_a_client_certificate_is_presented(pem):
    with create_tls_broker(pem, "require_certificate true") as broker:
        trust = {"url": f"mqtts://127.0.0.1:{broker.port}", "ca_file": pem("ca.crt")}
        log_in(**trust, cert_file=pem("sensor.crt"), key_file=pem("sensor.key"))
        for identity in ({}, {"cert_file": pem("untrusted.crt"), "key_file": pem("untrusted.key")}):
            with pytest.raises(BrokerError, match="client certificate"):
                log_in(**trust, **identity)


def test_the_sensor_takes_commands_and_sends_alerts_with_every_protection_on(pem, tmp_path):
    port, files = find_free_port(), {"ca": "ca.crt", "cert": "broker.crt", "key": "broker.key"}
    secure = [f"listener {port} 127.0.0.1", "require_certificate true"]
    secure += [f"{kind}file {pem(name)}" for kind, name in files.items()]
    config = f"""
        id = "hall"
        [mqtt]
        url = "mqtts://127.0.0.1:{port}"
        username = "ear"
        password = "s3cret"
        ca_file = "{pem("ca.crt")}"
        cert_file = "{pem("sensor.crt")}"
        key_file = "{pem("sensor.key")}"
    """
    with (
        Broker("\n".join(secure), login=("ear", "s3cret")) as broker,
        broker.subscribe() as hub,
        SensorProcess(tmp_path, config=config) as sensor,
    ):
        hub.wait_for_message("earshot/hall/availability")
        hub.publish("earshot/hall/set/test", "PRESS")
        assert hub.wait_for_message("earshot/hall/scream").json["event_type"] == "test"
        assert sensor.stop() == 0
    assert "s3cret" not in sensor.log + str(hub.messages)


def test_bad_certificate_files_are_named(pem):
    for files, expected in [
        ({"ca_file": pem("absent.crt")}, "ca_file: cannot read"),
        ({"ca_file": pem("ca.key")}, "is not a PEM certificate"),
        ({"cert_file": pem("sensor.crt"), "key_file": pem("ca.key")}, "its unencrypted key"),
    ]:
        with pytest.raises(UsageError, match=expected):
            build_client(Mqtt(url="mqtts://127.0.0.1", **files))


def test_an_absent_broker_is_reported():
    with pytest.raises(BrokerError, match=r"cannot reach .*refused"):
        log_in(url=f"127.0.0.1:{find_free_port()}")


def test_a_secure_websocket_is_verified_too(pem):
    port = find_free_port()
    listener = f"listener {port} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4"
    with Broker(f"{listener}\ncertfile {pem('broker.crt')}\nkeyfile {pem('broker.key')}"):
        settings = Mqtt(f"wss://127.0.0.1:{port}", ca_file=pem("ca.crt"))
        with Connection(settings) as connection:
            connection.subscribe("echo")
            connection.publish("echo", payload := bytes(7000))
            messages = connection.flush()
            wait_until(
                lambda: connection.poll(0.1) or messages.extend(connection.dispatch()) or messages
            )
        assert [message.payload for message in messages] == [payload]
        with pytest.raises(BrokerError, match="is not trusted"):
            Connection(Mqtt(settings.url))
