"""Selection of a sound device, and of the format in which to open it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from acoustic_regions.common.errors import DeviceError

# Sound servers and ALSA's plugins report at least this many channels, whatever the hardware.
_MIN_VIRTUAL_CHANNELS = 32
_CARD_NUMBER = re.compile(r"\s*\(hw:\d+,\d+\)$")


@dataclass(frozen=True)
class Device:
    """An input device, as PortAudio lists it."""

    number: int
    name: str
    channel_count: int
    """0 if the name is not UTF-8, since sounddevice can neither query nor open such a device."""
    default_rate: int
    is_default: bool = False

    @property
    def model(self) -> str:
        """The name without ALSA's card number, which can change on reconnection."""
        return _CARD_NUMBER.sub("", self.name)


def import_sounddevice() -> Any:
    """Import sounddevice, which initialises PortAudio and enumerates the devices, once."""
    try:
        import sounddevice
    except Exception as error:  # OSError without the library, its own type without a sound server
        hint = "; install libportaudio2" if isinstance(error, OSError) else ""
        raise DeviceError(f"PortAudio failed to start: {error}{hint}") from error
    return sounddevice


def list_input_devices() -> list[Device]:
    """Return the devices that can record. One that another program has open may be missing."""
    sounddevice, devices = import_sounddevice(), []
    for number in sorted(n for api in sounddevice.query_hostapis() for n in api["devices"]):
        is_default = number == sounddevice.default.device[0]
        try:
            info = sounddevice.query_devices(number)
        except UnicodeDecodeError as error:
            name = error.object.decode(errors="backslashreplace")
            devices.append(Device(number, name, 0, 0, is_default))
            continue
        if channel_count := info["max_input_channels"]:
            rate = round(info["default_samplerate"])
            devices.append(Device(number, info["name"], channel_count, rate, is_default))
    return devices


def find_device(query: str, devices: list[Device]) -> Device:
    """Return the one device whose number, name or part of a name is `query`. Empty: the default."""
    text = query.strip().casefold()
    if not text:
        matches = [device for device in devices if device.is_default]
    elif text.isdecimal():
        matches = [device for device in devices if str(device.number) == text]
    else:
        matches = [
            device
            for device in devices
            if text in (device.name.casefold(), device.model.casefold())
        ] or [device for device in devices if text in device.name.casefold()]
    if len(matches) > 1:
        raise DeviceError(f"device {query!r} must match one device, got {_format_names(matches)}")
    if not matches:
        failure = f"no input device {query!r}" if text else "no default input device"
        raise DeviceError(
            f"{failure}: unplugged, in use or misspelt (found: {_format_names(devices)})"
        )
    return matches[0]


def get_stable_name(device: Device, devices: list[Device]) -> str:
    """Return the name that identifies `device` after card numbers or the default have changed."""
    is_ambiguous = any(other.model == device.model and other != device for other in devices)
    return device.name if is_ambiguous else device.model


def choose_stream_format(
    device: Device,
    preferred_rate: int,
    min_channel_count: int,
    is_supported: Callable[[int, int], bool],
) -> tuple[int, int]:
    """Return a sample rate and a channel count for which `is_supported` holds.

    Hardware is opened with all its channels, and a sound server with two, to prevent downmixing.
    """
    if not device.channel_count:
        raise DeviceError(
            f"{device.name!r} cannot be opened, since its name is not UTF-8: "
            "give it an alias in ~/.asoundrc"
        )
    if min_channel_count > device.channel_count:
        raise DeviceError(
            f"channels must be 0 to {device.channel_count - 1} for {device.name!r}, "
            f"got {min_channel_count - 1}"
        )
    is_virtual = device.channel_count >= _MIN_VIRTUAL_CHANNELS
    preferred_count = max(min_channel_count, 2) if is_virtual else device.channel_count
    rates = dict.fromkeys((preferred_rate, device.default_rate, 48_000, 44_100))
    for channel_count in (preferred_count, min_channel_count):
        for rate in rates:
            if is_supported(rate, channel_count):
                return rate, channel_count
    raise DeviceError(
        f"{device.name!r} is in use, or supports none of {', '.join(map(str, rates))} Hz"
    )


def _format_names(devices: list[Device]) -> str:
    return ", ".join(repr(device.name) for device in devices) or "none"
