import json

import pytest

from acoustic_regions.cli.main import main

HEADER = "start,end,live_region,region,confidence,surprise"
ROWS = [f"{t},{t + 1},{int(t >= 21)},{int(t >= 20)},0.9,0" for t in range(40)]


@pytest.fixture
def evaluate(tmp_path, capsys):
    def run_evaluate(truth, *options, lines=(HEADER, *ROWS)):
        paths = tmp_path / "walk.regions.csv", tmp_path / "truth.txt"
        paths[0].write_text("\n".join(lines))
        paths[1].write_text(truth)
        return main(["evaluate", *map(str, paths), *options]), *capsys.readouterr()

    return run_evaluate


def test_audacity_track_is_scored(evaluate):
    status, out, err = evaluate("0\t20\thall\n20\t40\tlab\n")
    assert (status, err) == (0, "")
    assert "settled   1.000  1.000  0.000" in out
    assert "delay     2.00 s" in out


def test_labels_sorted_and_saved_by_a_spreadsheet_score_the_same(evaluate):
    truth = "start,end,label\n0,20,hall\n20,40,lab\n"
    saved = [line.replace(",", ";").replace(".", ",") for line in (HEADER, *reversed(ROWS))]
    assert evaluate(truth, lines=saved) == evaluate(truth)


def test_undefined_scores_are_null_in_json(evaluate):
    scores = json.loads(evaluate("0,40,hall\n", "--json")[1])
    assert scores["settled"] == {"ari": 0, "tpr": 0.5, "fpr": None}
    assert scores["delay_seconds"] is None


def test_truth_longer_than_the_labels_prints_a_warning(evaluate):
    status, _, err = evaluate("0,20,hall\n20,400,lab\n")
    assert status == 0
    assert "runs to 400 s, but the labels end at 40 s" in err


@pytest.mark.parametrize(
    ("truth", "lines", "message"),
    [
        ("500,600,a", (HEADER, *ROWS), "truth.txt: the truth leaves no second to score"),
        ("0,9,a", (HEADER,), "walk.regions.csv: holds no labels"),
        ("0,9,a", ("start,end,label", "0,9,a"), "walk.regions.csv: no header row"),
        ("0,9,a", (HEADER, "0,1,0.5,0,1,0"), "line 2: live_region and region must be region ids"),
        ("0,9,a", (HEADER, *ROWS, "3,4,5,5,1,0"), "rows overlap at 3 s"),
    ],
)
def test_error_is_one_line_that_names_the_file(evaluate, truth, lines, message):
    status, out, err = evaluate(truth, lines=lines)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
