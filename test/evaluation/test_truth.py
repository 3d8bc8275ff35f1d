import pytest

from acoustic_regions.common.errors import InputError
from acoustic_regions.evaluation import sheet, truth
from acoustic_regions.evaluation.truth import Span, read_truth

SPANS = [Span(0, 90.5, "Hall"), Span(90.5, 1200, "lab"), Span(1200, 1300, "Hall")]


@pytest.fixture
def parse_truth(tmp_path):
    def parse_content(content):
        path = tmp_path / "truth.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_truth(path)

    return parse_content


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n0,90.5,Hall\n90.5,1200,lab\n1200,1300,Hall\n",
        "\ufeffStart;End;Label\r\n0;90,5;Hall\r\n;;\r\n90,5;1200,0;lab\r\n1200;1300;HALL. \r\n",
        "Tuesday's walk\n\nlabel, notes, End , start\n"
        "Hall,,90.5,0\nhall,again,1300,1200\nlab,,1200,90.5\n",
        "start,end,label\n0:00,1:30.5,Hall\n1:30.5,20:00,lab\n\n0:20:00,0:21:40,Hall",
        "0,90.5,Hall\n90.5,1200,lab\n1200,1300,Hall\n",
        '0.000000\t90.500000\tHall\n\\\t100.0\t2000.0\n50.0\t50.0\t"door\n'
        "90,500000\t1200,000000\tlab\n1200.000000\t1300.000000\tHall\n",
        "start,end,label\n0,40,Hall\n40,90.5,Hall\n90.1,1200,lab\n1200,1300,Hall\n",
    ],
    ids=["clean", "spreadsheet", "rearranged", "clock", "no header", "audacity", "overlap"],
)
def test_each_file_variant_gives_the_same_spans(parse_truth, text):
    assert parse_truth(text) == SPANS


def test_labels_in_another_encoding_are_distinct(parse_truth):
    first, second = parse_truth("start,end,label\n0,5,café\n5,9,cafè\n".encode("cp1252"))
    assert first.label != second.label


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row with the columns start, end, label"),
        ("from,to,room\n0,5,a\n", "no header row"),
        ("start,end,label\n0,5,a\nnan,9,b\n", "line 3: start must be a number"),
        ("start;end;label\n0;1.200,5;a\n", "thousands separator, got '1.200,5'"),
        ("start,end,label\n9,5,a\n", "line 2: ends at 5 s, before it starts"),
        ("start,end,label\n0,5,\n", "line 2: has no label"),
        ('start,end,label\n0,"1,500",a\n', "line 2: end '1,500' is ambiguous"),
        ("start,end,label\n0,12,5,a\n", "line 2: more than 3 cells"),
        ("start,end,label\n0,50,a\n20,70,b\n", "line 3: 'b' starts at 20 s, inside 'a'"),
        ("3.0\t3.0\tdoor\n", "point labels"),
        ("start,end,label\n0,5,a\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_truth_error_names_the_file_and_the_cause(parse_truth, content, cause):
    with pytest.raises(InputError, match=r"truth\.csv: ") as error:
        parse_truth(content)
    assert cause in str(error.value)


def test_missing_truth_error_names_the_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: cannot be read"):
        read_truth(tmp_path / "gone.csv")


@pytest.mark.parametrize(("module", "limit"), [(truth, "MAX_SPANS"), (sheet, "MAX_BYTES")])
def test_truth_over_a_limit_is_refused(parse_truth, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(InputError, match="limit"):
        parse_truth("".join(f"{i},{i + 1},{i}\n" for i in range(21)))
