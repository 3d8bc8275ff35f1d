"""Run the Python examples of the manual, and those that version 0.1.0 documented."""

import re
import sys
from pathlib import Path

import pytest

from acoustic_regions.audio import synthetic
from support import bags
from support.command import write_wav

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED_PAGE = ROOT / "test" / "fixtures" / "format1" / "examples.md"


def list_examples(uses_ros):
    """Return the fenced Python blocks that print something. Launch files print nothing."""
    return [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in [*PAGES, RELEASED_PAGE]
        for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
        if "print(" in code and ("import rclpy" in code) == uses_ros
    ]


@pytest.mark.parametrize("code", list_examples(uses_ros=False))
def test_library_example_prints_results(code, tmp_path, monkeypatch, capsys):
    samples = synthetic.synthesize_walk([0, 1], 10)
    write_wav(tmp_path / "walk.wav", samples)
    bags.write_bag(tmp_path / "run", bags.stream_audio(samples), bags.stream_odometry(20))
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert re.search(r"\d", capsys.readouterr().out)


@pytest.mark.parametrize("code", list_examples(uses_ros=True))
def test_subscriber_example_prints_labels(code, graph):
    from acoustic_regions.msg import AcousticRegion

    process = graph.run([sys.executable, "-u", "-c", code])
    publisher = graph.create_publisher(AcousticRegion, "acoustic_region", subscribers=1)

    def publish_and_check():
        publisher.publish(AcousticRegion(region=7, name="ward", confidence=0.5, surprise=1.0))
        return "7 ward 0.5 1.0" in process.output

    assert graph.wait_until(publish_and_check)
