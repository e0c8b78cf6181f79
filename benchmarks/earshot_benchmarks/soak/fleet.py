"""Many sensors on one broker, with names that differ only in what a topic cannot hold."""

from contextlib import ExitStack
from pathlib import Path

from earshot_benchmarks.harness.broker import Broker, wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess, encode_pcm
from earshot_benchmarks.soak.sounds import generate_scream_scene

_SEPARATORS = '/+#"é'


def check_shared_broker(directory: Path, count: float) -> tuple[bool, str]:
    names = [
        f"room{_SEPARATORS[n % len(_SEPARATORS)]}{n // len(_SEPARATORS)}" for n in range(int(count))
    ]
    sound = encode_pcm(generate_scream_scene())
    with Broker() as broker, broker.subscribe() as hub, ExitStack() as stack:
        sensors = []
        for index, name in enumerate(names):
            sensor = SensorProcess(
                directory / str(index), "--json", "--mqtt", broker.url, "--id", name
            )
            sensors.append(stack.enter_context(sensor))
            sensor.wait_for_log("connected")
        wait_until(
            lambda: len(hub.get_messages("earshot/+/availability")) >= len(names), "availability"
        )
        configs = hub.get_messages("homeassistant/device/+/config")
        ids = {each.json["device"]["name"]: each.topic.split("/")[2] for each in configs}
        hub.publish(f"earshot/{ids[names[0]]}/set/sensitivity", "61")
        for sensor in sensors:
            sensor.write_audio(sound)
        wait_until(lambda: all(sensor.get_events("scream") for sensor in sensors), "every alert")
        wait_until(lambda: len(hub.get_messages("earshot/+/scream")) >= len(names), "every message")
        hub.wait_for_message("earshot/+/state", lambda state: state.json["sensitivity"] == 61)

        entities = [
            component["unique_id"]
            for each in configs
            for component in each.json["components"].values()
            if "unique_id" in component
        ]
        offline_count = sum(
            each.text != "online" for each in hub.get_messages("earshot/+/availability")
        )
        updated_topics = {
            each.topic
            for each in hub.get_messages("earshot/+/state")
            if each.json["sensitivity"] == 61
        }
        own_topic_count = sum(
            [each.json["id"] for each in hub.get_messages(f"earshot/{ids[name]}/scream")]
            == [event["id"] for event in sensor.get_events("scream")]
            for name, sensor in zip(names, sensors, strict=True)
        )
    shared_count = len(entities) - len(set(entities))
    passed = len(set(ids.values())) == own_topic_count == len(names) and len(updated_topics) == 1
    return passed and not offline_count and not shared_count, (
        f"{len(names)} sensors: {len(set(ids.values()))} ids, {shared_count} entity ids "
        f"shared, {offline_count} disconnections, {own_topic_count} alerts each on its own topic; "
        f"{len(updated_topics)} applied a command sent to one"
    )
