"""Decoding of our own and other drivers' audio messages, from rclpy or from a bag."""

from acoustic_regions.audio.messages.audio_info import INFO_TYPE, get_info_topic, needs_info
from acoustic_regions.audio.messages.decoder import AudioDecoder
from acoustic_regions.audio.messages.payload import AUDIO_TYPES, CHUNK_TYPE

__all__ = ["AUDIO_TYPES", "CHUNK_TYPE", "INFO_TYPE", "AudioDecoder", "get_info_topic", "needs_info"]
