import numpy as np

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_place
from support.command import read_rows, run_successfully, write_wav
from support.speech import synthesize_speech


def test_writes_a_table_and_a_summary_for_each_input(tmp_path):
    room = synthesize_place(0, 12, np.random.default_rng(0))
    quiet_path = write_wav(tmp_path / "quiet.wav", room)
    room[3 * RATE : 8 * RATE] += synthesize_speech(5)
    talk_path = write_wav(tmp_path / "talk.wav", room)

    output = run_successfully("speech", talk_path, quiet_path, "--out", tmp_path / "out")

    rows = read_rows(tmp_path / "out" / "talk.speech.csv")
    assert list(rows[0]) == ["start", "end", "score", "detected"]
    spans = [(float(row["start"]), float(row["end"])) for row in rows if row["detected"] == "1"]
    assert 3 < spans[0][1] < 4
    assert 8 < spans[-1][1] < 11
    assert f"{spans[-1][1] - spans[0][0]:.1f} s of speech" in output
    assert "no speech" in output


def test_lower_threshold_detects_more_of_a_fading_voice(tmp_path):
    samples = synthesize_place(0, 12, np.random.default_rng(0))
    samples += synthesize_speech(12) * np.geomspace(1, 0.003, len(samples))
    path, counts = write_wav(tmp_path / "fading.wav", samples), []
    for threshold in ("0.05", "0.95"):
        directory = tmp_path / threshold
        run_successfully("speech", path, "--out", directory, "--speech-threshold", threshold)
        rows = read_rows(directory / "fading.speech.csv")
        counts.append(sum(int(row["detected"]) for row in rows))
    assert counts[0] > counts[1] > 0
