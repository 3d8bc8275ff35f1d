import pytest

from acoustic_regions.audio.microphone.devices import (
    Device,
    choose_stream_format,
    find_device,
    get_stable_name,
)
from acoustic_regions.common.errors import DeviceError

LAPTOP = Device(0, "HDA Intel PCH: ALC257 Analog (hw:0,0)", 2, 44_100)
ARRAY = Device(4, "ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:1,0)", 6, 16_000)
WEBCAM = Device(5, "C920: USB Audio (hw:2,0)", 2, 32_000)
SYSDEFAULT = Device(6, "sysdefault", 128, 48_000)
DEFAULT = Device(7, "default", 32, 44_100, is_default=True)
DEVICES = [LAPTOP, ARRAY, WEBCAM, SYSDEFAULT, DEFAULT]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("", DEFAULT), ("default", DEFAULT), (" respeaker ", ARRAY), ("hw:2,0", WEBCAM), ("4", ARRAY)],
)
def test_device_is_found_by_name_substring_or_number(query, expected):
    assert find_device(query, DEVICES) == expected


@pytest.mark.parametrize("query", ["Yeti", "1", "hw:3,0"])
def test_missing_device_error_lists_available_devices(query):
    with pytest.raises(DeviceError, match=f"no input device '{query}'.*ReSpeaker"):
        find_device(query, DEVICES)


def test_ambiguous_query_is_rejected():
    with pytest.raises(DeviceError, match=r"must match one device, got 'ReSpeaker.*C920"):
        find_device("USB", DEVICES)


def test_missing_default_has_no_fallback():
    with pytest.raises(DeviceError, match="no default input device"):
        find_device("", [LAPTOP])


def test_stable_name_survives_card_renumbering():
    name = get_stable_name(ARRAY, DEVICES)
    renumbered_array = Device(9, ARRAY.name.replace("hw:1", "hw:3"), 6, 16_000)
    renumbered_webcam = Device(4, WEBCAM.name.replace("hw:2", "hw:1"), 2, 32_000)
    assert find_device(name, [renumbered_webcam, renumbered_array]) == renumbered_array
    with pytest.raises(DeviceError):
        find_device(name, [renumbered_webcam, DEFAULT])


def test_stable_name_distinguishes_identical_models():
    second_webcam = Device(8, WEBCAM.name.replace("hw:2", "hw:3"), 2, 32_000)
    with pytest.raises(DeviceError):
        find_device(get_stable_name(WEBCAM, [WEBCAM, second_webcam]), [second_webcam])


@pytest.mark.parametrize(
    ("device", "supported", "expected"),
    [
        (ARRAY, {(16_000, 6), (16_000, 1)}, (16_000, 6)),
        (WEBCAM, {(32_000, 2)}, (32_000, 2)),
        (LAPTOP, {(48_000, 2)}, (48_000, 2)),
        (DEFAULT, {(16_000, 32), (16_000, 2), (16_000, 1)}, (16_000, 2)),
        (SYSDEFAULT, {(48_000, 1)}, (48_000, 1)),
    ],
)
def test_stream_format_falls_back_to_a_supported_one(device, supported, expected):
    assert choose_stream_format(device, 16_000, 1, lambda *pair: pair in supported) == expected


def test_channel_beyond_device_is_rejected():
    with pytest.raises(DeviceError, match=r"channels must be 0 to 1 for 'C920.*got 2"):
        choose_stream_format(WEBCAM, 16_000, 3, lambda *_: True)
