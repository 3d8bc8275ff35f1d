import pytest

from acoustic_regions.audio.messages import get_info_topic

BOTH_INFOS = ["/audio_info", "/audio_info_raw"]


@pytest.mark.parametrize(
    ("audio_topic", "info_topics", "other_topics", "expected"),
    [
        ("/a/audio", ["/a/audio_info", "/b/audio_info"], [], "/a/audio_info"),
        ("/front", ["/front_info", "/rear_info"], [], "/front_info"),
        ("/audio", BOTH_INFOS, ["/audio_raw"], "/audio_info"),
        ("/audio_raw", BOTH_INFOS, ["/audio"], "/audio_info_raw"),
        ("/audio_stamped", BOTH_INFOS, ["/audio", "/audio_raw"], "/audio_info"),
        ("/audio_raw", ["/audio_info", "/audio_raw_info"], ["/audio"], "/audio_raw_info"),
        ("/audio", ["/audio/info", "/rear/info"], ["/rear"], "/audio/info"),
        ("/mic", ["/audio_info"], ["/audio_stamped"], "/audio_info"),
        ("/audio_stamped", ["/mic_info"], ["/mic"], "/mic_info"),
        ("/mic", ["/audio/audio_info"], [], "/audio/audio_info"),
        ("/audio_raw", ["/audio_info"], ["/audio"], None),
        ("/audio/channel1", ["/audio_info"], ["/audio"], None),
        ("/mic", ["/speaker/audio_info"], ["/speaker/audio"], None),
        ("/mic", ["/a/audio_info", "/b/audio_info"], [], None),
    ],
)
def test_info_topic_is_matched_only_if_unambiguous(
    audio_topic, info_topics, other_topics, expected
):
    assert get_info_topic(audio_topic, info_topics, [audio_topic, *other_topics]) == expected


def test_exact_only_disables_fallbacks():
    assert get_info_topic("/mic", ["/audio_info"], exact_only=True) is None
    assert get_info_topic("/audio", ["/audio_info"], exact_only=True) == "/audio_info"
