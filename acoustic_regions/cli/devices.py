"""List the sound devices that can record."""

from argparse import ArgumentParser, Namespace

from acoustic_regions.audio.microphone.devices import get_stable_name, list_input_devices
from acoustic_regions.cli.terminal import print_line
from acoustic_regions.common.errors import DeviceError


def add_arguments(parser: ArgumentParser) -> None:
    """Add nothing: this verb has no options."""


def run(args: Namespace) -> int:
    """Print each device, with the name to give as `device`."""
    devices = list_input_devices()
    if not devices:
        raise DeviceError("no input device: none is connected, free and accessible to this user")
    print_line("number  channels     rate  device")
    for device in devices:
        name = get_stable_name(device, devices) + ("  (default)" if device.is_default else "")
        print_line(f"{device.number:6}  {device.channel_count:8}  {device.default_rate:7}  {name}")
    return 0
