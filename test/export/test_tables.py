import csv
import re

from hypothesis import example, given
from hypothesis import strategies as st

from acoustic_regions.export.tables import escape_text, open_csv_writer


@given(text=st.text("a=+-@ ,\"'\r\n\t\x1b\x85\u2028\udcff"))
@example(text="a\r=1+1")
def test_escaped_text_is_one_cell_on_one_line_and_no_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with open_csv_writer(path, ["name", "number"]) as write_row:
        write_row([escape_text(text), 1])
    _, line = path.read_text("utf-8").splitlines()
    cell, number = next(csv.reader([line]))
    assert number == "1"
    assert cell.isprintable()
    assert not re.match(r"\s*[=+\-@]", cell)
