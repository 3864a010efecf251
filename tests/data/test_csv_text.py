import csv

import numpy as np
import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from pbpbench.data.csv_text import read_csv, write_csv

texts = st.text("a1.e-=+@' \t\r\n,\"é") | st.sampled_from(["NA", "nan", "True", "007", "inf"])


@given(st.lists(st.tuples(texts, st.floats(), st.integers(-9, 9), st.booleans()), min_size=1))
@example([("", np.nan, 0, True)])
@example([("a\rb", 0.1 + 0.2, 0, True)])
def test_reading_inverts_writing(tmp_path_factory, rows):
    frame = pd.DataFrame(rows, columns=["=text", "float", "2", "flag"])
    path = tmp_path_factory.getbasetemp() / "inverse.csv"
    write_csv(frame, path)
    pd.testing.assert_frame_equal(read_csv(path), frame, check_exact=True)


def test_formulas_are_defused_and_numbers_are_not(tmp_path):
    frame = pd.DataFrame({"@name": ["=1+1", " +A1", "boston", None], "score": [-2.5, 1, 2, 3]})
    write_csv(frame, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        names, scores = zip(*csv.reader(file), strict=True)
    assert names == ("'@name", "'=1+1", "' +A1", "boston", "")
    assert scores[1] == "-2.5"
