import json

from earshot.cli.main import main


def test_microphones_are_listed_without_alsa_noise(microphone, capfd):
    microphone.name_devices({"default": "room", "Yeti": "elsewhere"})
    assert main(["devices"]) == 0
    out, err = capfd.readouterr()
    assert ("* default" in out, "  Yeti" in out, err) == (True, True, "")
    assert main(["devices", "--json"]) == 0
    listed = map(json.loads, capfd.readouterr().out.splitlines())
    assert {each["name"]: each["default"] for each in listed} == {"default": True, "Yeti": False}


def test_no_microphone_is_one_line_and_a_failure(microphone, capfd):
    microphone.unplug()
    assert main(["devices"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "no microphone found" in line
