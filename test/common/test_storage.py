import pytest

from acoustic_regions.common.errors import OutputError
from acoustic_regions.common.storage import write_atomically


@pytest.mark.parametrize(
    ("error_type", "expected_type"),
    [(KeyboardInterrupt, KeyboardInterrupt), (OSError, OutputError)],
)
def test_interrupted_write_preserves_previous_file(tmp_path, error_type, expected_type):
    path = tmp_path / "table.csv"
    path.write_text("old")

    def write_half():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("half")
            raise error_type

    with pytest.raises(expected_type):
        write_half()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("table.csv", "old")]
