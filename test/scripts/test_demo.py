import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from acoustic_regions.msg import AcousticEvent, AcousticRegion
from acoustic_regions.ros.transport.stamps import build_header
from scripts.demo import Transcript


def test_transcript_prints_changes_and_events_in_time_order(capsys):
    transcript = Transcript()
    transcript.add_event(AcousticEvent(header=build_header(104 * 10**9), surprise=9.0))
    for second, region in enumerate([-1, 0, 0, 1, 1, 1], start=100):
        label = AcousticRegion(header=build_header(second * 10**9), region=region, visit=1)
        label.status = AcousticRegion.OK if region >= 0 else AcousticRegion.STARTING
        transcript.add_label(label)
    transcript.print_summary()
    assert [line.strip() for line in capsys.readouterr().out.splitlines()] == [
        "2.0 s  region 0, visit 1, confidence 0.00",
        "4.0 s  region 1, visit 1, confidence 0.00",
        "5.0 s  event, surprise 9.0",
        "",
        "Summary of 6 s: regions 2, events 1",
        "region 0: 2 s, visits 1",
        "region 1: 3 s, visits 1",
    ]
