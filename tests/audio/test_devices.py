import pytest

from earshot.audio.devices import Device, NoMicrophoneError, identify_default, select_device


def create_devices(*names, default=None):
    return [Device(index, name, 1, 48_000, name == default) for index, name in enumerate(names)]


BOOT_1 = create_devices(
    "Webcam: USB Audio (hw:1,0)", "Yeti: USB Audio (hw:2,0)", "default", default="default"
)
BOOT_2 = create_devices("Yeti: USB Audio (hw:1,0)", "Webcam: USB Audio (hw:2,0)")


@pytest.mark.parametrize("requested", ["yeti", " Yeti: USB Audio ", "Yeti: USB Audio (hw:2,0)"])
def test_a_name_finds_its_microphone_whatever_the_card_number(requested):
    for present in BOOT_1, BOOT_2:
        device, pinned = select_device(present, requested, None)
        assert device.name.startswith("Yeti")
        assert pinned == "Yeti: USB Audio"


def test_a_whole_name_is_preferred_to_a_part_of_another():
    assert (
        select_device(create_devices("sysdefault", "default"), "default", None)[0].name == "default"
    )


def test_with_no_name_the_default_is_taken():
    assert select_device(BOOT_1, None, None)[0].name == "default"


def test_an_ambiguous_name_lists_the_candidates():
    with pytest.raises(
        NoMicrophoneError, match="name one of 'Webcam: USB Audio', 'Yeti: USB Audio'"
    ):
        select_device(BOOT_1, "usb", None)


@pytest.mark.parametrize("requested", [None, "usb"])
def test_another_microphone_never_replaces_the_first(requested):
    _, pinned = select_device(create_devices("Yeti: USB Audio (hw:1,0)"), requested, None)
    with pytest.raises(NoMicrophoneError, match=r"'Yeti: USB Audio' is unplugged.*Webcam"):
        select_device(create_devices("Webcam: USB Audio (hw:1,0)"), requested, pinned)
    assert select_device(BOOT_1, requested, pinned)[0].name == "Yeti: USB Audio (hw:2,0)"


def test_an_identical_microphone_never_replaces_the_first():
    identical = create_devices("Mic (hw:1,0)", "Mic (hw:2,0)")
    device, pinned = select_device(identical, "Mic (hw:2,0)", None)
    assert device.portaudio_index == 1
    with pytest.raises(NoMicrophoneError, match="unplugged"):
        select_device(identical[:1], "Mic (hw:2,0)", pinned)


def test_the_only_microphone_is_followed_by_name_and_not_as_card_0():
    _, pinned = select_device(
        create_devices("Yeti (hw:0,0)", "default", default="default"), None, None
    )
    swapped = create_devices("Webcam (hw:0,0)", "Yeti (hw:1,0)", "default", default="default")
    assert select_device(swapped, None, pinned)[0].name == "Yeti (hw:1,0)"


def test_a_desktop_keeps_the_default_of_its_sound_server():
    desktop = create_devices("Built-in (hw:0,0)", "pipewire", "default", default="default")
    assert select_device(desktop, None, None)[0].name == "default"


def test_after_a_restart_the_previous_default_is_kept_when_another_is_plugged_in():
    alone = create_devices("Yeti: USB Audio (hw:0,0)", "default", default="default")
    identity = identify_default(select_device(alone)[0], alone)
    device, _ = select_device(BOOT_1, previous_default=identity)
    assert device.name == "Yeti: USB Audio (hw:2,0)"
    assert identify_default(device, BOOT_1) == identity


def test_the_identity_of_the_alsa_default_changes_when_the_cards_swap():
    default = BOOT_1[-1]
    assert identify_default(default, BOOT_1) != identify_default(default, [*BOOT_2, default])
