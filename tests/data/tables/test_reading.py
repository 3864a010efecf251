import gzip
import os
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pbpbench.data import load_dataset
from pbpbench.data.tables import limits
from pbpbench.data.tables.formats import text
from pbpbench.errors import DataError, UsageError

HEADER = "length,kind,Größe\n"
BODY = "1.5,oak,1200.5\n-2.25,elm,13\n3,oak,950\n4.125,élan,2100.75\n5.5,elm,3\n6,oak,0.125\n"
CLEAN = HEADER + BODY
X = [[1.5, 0, 1, 0], [-2.25, 1, 0, 0], [3, 0, 1, 0], [4.125, 0, 0, 1], [5.5, 1, 0, 0], [6, 0, 1, 0]]
Y = [1200.5, 13, 950, 2100.75, 3, 0.125]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ARFF = "% Made up\n@RELATION t\n@attribute\t'length'\tinteger\n@attribute kind {oak,elm,élan}\n"
ARFF += "@attribute Größe REAL\n@data\n" + BODY


def rows(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  \t ").replace("\n", " \n  "),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "spaces and a trailing tab": CLEAN.replace(",", " ").replace("\n", "\t\n"),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "minus sign": CLEAN.replace("-", "−"),
    "separator line": "sep=;\n" + GERMAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "title": "Tree survey\n" + CLEAN,
    "padded title": "Tree survey 2020,,\n,,\n" + CLEAN,
    "title with commas": "Trees, north, wet\n\n" + CLEAN,
    "export details": "Exported by,the lab\nRows,6\n\n" + CLEAN,
    "title as wide as the table": "Our tree survey\n\n" + CLEAN.replace(",", " "),
    "comment header": "# " + CLEAN.replace(",", " "),
    "comment header over tabs": "# " + HEADER.replace(",", " ") + BODY.replace(",", "\t"),
    "comments above the header": "# Survey by hand\n# -----\n# " + CLEAN.replace(",", " "),
    "comment above a plain header": "# Survey by hand\n" + CLEAN.replace(",", " "),
    "comments among the rows": HEADER + "# cm,,kg\n" + BODY.replace("13\n", '13\n# 5" later\n#\n'),
    "rule below the header": (HEADER + "---,---,---\n" + BODY).replace(",", "|"),
    "MATLAB comments": "% Survey\n% Wet year\n% " + CLEAN.replace(",", " "),
    "footnote with a number": CLEAN + "\nFrom the survey, 2020\n",
    "footnote as wide as the table": CLEAN.replace(",", " ") + "Source: the lab\n",
    "footnotes": CLEAN + "Source: the lab,,\n\nWet year, few trees\n",
    "empty rows": "\n" + CLEAN.replace("13\n", "13\n\n  \n,,\n") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "row labels": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "gzip": gzip.compress(CLEAN.encode()),
    "arff": ARFF,
}


@pytest.mark.parametrize(
    ("form", "target"), [*product(SAVED, [None, " GRÖSSE"]), ("clean", 3), ("export details", 3)]
)
def test_files_as_people_save_them(form, target, read):
    dataset = read(SAVED[form], target=target)
    assert (dataset.X.tolist(), dataset.y.tolist()) == (X, Y)
    assert (dataset.feature_names[0], dataset.target_name) == ("length", "Größe")


@pytest.mark.parametrize("above", ["", "Tree survey\n", "Trees of the north\n\n"])
@pytest.mark.parametrize("separator", ", ")
def test_no_header(above, separator, read):
    if (above, separator) == ("Tree survey\n", " "):
        with pytest.raises(DataError, match="row 1 has 2 names and row 2 has 3 cells"):
            read(above + BODY.replace(",", separator))
        return
    dataset = read(above + BODY.replace(",", separator))
    assert (dataset.X.tolist(), dataset.y.tolist()) == (X, Y)
    assert any("no header" in note for note in dataset.notes)


def test_numbers_as_column_names(read):
    body = rows([0.5] * 6, range(6), range(6))
    assert len(read("0,1,2\n" + body).y) == len(read("0,1,y\n" + body).y) == 6
    assert read("400,410,y\n" + body, target="y").feature_names == ("400", "410")
    with pytest.raises(DataError, match="part of the header, name the target"):
        read("400,410,y\n" + body)


def test_a_first_row_of_data_is_not_taken_for_names(read):
    assert len(read(rows([0, 0.5] * 3, [1, 2.5] * 3)).y) == 6
    assert len(read(rows([0, 0.5] * 3, [1, 2.5] * 3, "ababab")).y) == 6


def test_sound_utf8_is_never_taken_for_another_encoding(read):
    assert read("a,y\n" + rows(range(6), ["−1.5", *Y[1:]])).y[0] == -1.5


def test_another_code_page_keeps_the_numbers(read):
    assert read(("длина,вес\n" + rows(range(6), Y)).encode("cp1251")).y.tolist() == Y
    assert read(("长度,重量\n" + rows(range(6), Y)).encode("gbk")).y.tolist() == Y


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "A cover sheet"
    sheet = book.create_sheet("Trees")
    for row in [["Tree survey"], [], HEADER.strip().split(",")]:
        sheet.append([None, *row])
    for line in BODY.splitlines():
        length, kind, size = line.split(",")
        sheet.append([None, float(length), kind, size.replace(".", ",")])
    book.save(tmp_path / "t.xlsx")
    dataset = load_dataset(tmp_path / "t.xlsx")
    assert (dataset.X.tolist(), dataset.y.tolist()) == (X, Y)

    sheet["B6"] = "three"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match=r"row 6, column 2 \('length'\): 'three'"):
        load_dataset(tmp_path / "t.xlsx")

    sheet["ZZ900000"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match="spans 900,000 rows of 702 columns"):
        load_dataset(tmp_path / "t.xlsx")


@given(
    arrays(
        float, st.tuples(st.integers(6, 9), st.integers(2, 4)), elements=st.floats(-1e300, 1e300)
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (" ", ".")]),
    st.booleans(),
)
def test_numbers_arrive_to_the_bit(tmp_path_factory, values, marks, has_header):
    lines = [[f"{value:.17e}".replace(".", marks[1]) for value in row] for row in values]
    header = [list("abcd")[: values.shape[1]]] * has_header
    path = tmp_path_factory.getbasetemp() / "numbers.txt"
    path.write_text("\n".join(map(marks[0].join, header + lines)))
    dataset = load_dataset(path)
    assert np.array_equal(np.column_stack([dataset.X, dataset.y]), values)


def test_what_was_read_is_reported(read):
    dataset = read(CLEAN + "NA,,7\n8,oak,\n9,elm,?\n")
    assert dataset.notes == (
        "Read 7 rows and 5 inputs; the target is 'Größe', the last column.",
        "Dropped 2 rows with no target: 9, 10.",
        "Encoded text as an input for each category: 'kind' (4).",
        "Missing text is a category of its own: 'kind' (1).",
        "Missing inputs are filled with the median of each split's training rows: 'length' (1).",
    )
    np.testing.assert_array_equal(dataset.X[-1], [np.nan, 0, 0, 0, 1])
    assert "'Oak' and 'oak' count as different" in " ".join(read(CLEAN + "1,Oak,2\n").notes)


FAULTS = [
    (CLEAN.replace("3,oak", "three,oak"), r"row 4, column 1 \('length'\): 'three' is not a number"),
    (BODY.replace("1200.5", "big"), r"row 1, column 3 .* 'big'"),
    (ARFF.replace("950", "big"), r"row 9, column 3 .* 'big'"),
    (ARFF.replace("3,oak", "3,100%"), "row 9 is not valid ARFF"),
    ("a,y\n" + rows([1, 2, *["unknown"] * 4], range(6)), "row 4, column 1 .* 'unknown'"),
    (CLEAN.replace("950", "inf"), "'inf' is not a number"),
    (CLEAN.replace("950", "1e999"), "too large"),
    (CLEAN.replace("950", "9_50"), "'9_50' is not a number"),
    (CLEAN.replace("950", '"9,5"'), "row 4, .* decimal mark"),
    ("a;y\n" + "1;1.200\n" * 6, "decimals or thousands"),
    ("a\ty\n" + "1\t1,200\n" * 6, "decimals or thousands"),
    ("a,y\n" + "1,5,2,5\n" * 6, "row 1 has 2 names and row 2 has 4 cells"),
    (CLEAN.replace("3,oak,", "3,"), "row 4 has 2 cells"),
    ("k,a,y\n" + rows("ababab", range(6), range(6)) + "a,1", "row 8 has 2 cells"),
    ("k,c,a,y\n" + rows("ababab", "pqpqpq", range(6), Y) + "a,p", "row 8 has 2 cells"),
    (CLEAN.replace("950", "950,1"), "row 4 has 4 cells"),
    (CLEAN.replace("3,oak", '3,"oak'), "row 4: .* quotation mark"),
    ("", "empty"),
    (HEADER, "no rows of data"),
    (HEADER + "1,oak,2\n" * 5, "at least 6"),
    ("y\n" + "1\n" * 6, "only one column"),
    ("<!DOCTYPE html><p>Sign in", "HTML"),
    (bytes(range(256)), "not text"),
    (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    (b"PK\x03\x04 and no more", "workbook"),
    (
        "id,y\n" + rows([f"n{n}" for n in range(101)], range(101)),
        "can be an input.* 100",
    ),
    (("1," * 5001 + "\n") * 2, "limit is 5,000"),
]


@pytest.mark.parametrize(("content", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_is_named(content, cause, read):
    with pytest.raises(DataError, match=rf"my\.csv: .*{cause}"):
        read(content)


def test_limits_on_size(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(DataError, match="over the limit"):
        read(gzip.compress(CLEAN.encode() * 100))
    monkeypatch.setattr(limits, "MAX_CELLS", 22)
    with pytest.raises(DataError, match="with its text encoded"):
        read(CLEAN)
    with pytest.raises(DataError, match="limit is 22 cells"):
        read(CLEAN + BODY)


def test_a_wrong_target_or_path(read, tmp_path):
    with pytest.raises(UsageError, match=r"no column 'size'.*'length', 'kind', 'Größe'"):
        read(CLEAN, target="size")
    with pytest.raises(UsageError, match=r"could be column 1 .* or column 3"):
        read("y,a,y\n" + BODY, target="y")
    with pytest.raises(DataError, match="No such file"):
        load_dataset(tmp_path / "absent.csv")


def test_classes(read):
    words = read(CLEAN, target="kind")
    assert (words.task, words.y[:2].tolist()) == ("classification", ["oak", "elm"])
    assert (
        read("a,y\n" + rows(range(6), ["1.0", 1, 2] * 2), task="classification").y.tolist()
        == [1, 1, 2] * 2
    )
    assert (
        read("a,y\n" + rows("xoxoxo", ["none", "-", "some"] * 2)).y.tolist()
        == ["none", "-", "some"] * 2
    )
    with pytest.raises(DataError, match="regression needs numbers"):
        read(CLEAN, target="kind", task="regression")
    with pytest.raises(DataError, match="words or whole numbers"):
        read(CLEAN, task="classification")
    with pytest.raises(DataError, match="has 1 distinct value"):
        read("a,y\n" + rows(range(6), ["yes"] * 6))


@pytest.mark.parametrize(
    ("file", "name"),
    [("year-sample.csv.gz", "year-sample"), ("Boston.CSV", "Boston.CSV"), ("v1.2.txt", "v1.2")],
)
def test_a_file_runs_under_its_own_name(file, name, read):
    dataset = read(CLEAN, file)
    assert (dataset.name, dataset.in_catalogue) == (name, False)


def test_a_name_may_begin_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("~trees.csv").write_bytes(CLEAN.encode())
    assert load_dataset("~trees.csv").y.tolist() == Y


def test_tabs_with_spaces_in_the_cells():
    path = Path(__file__).parent / "samples" / "spaces-in-tabs.tsv"
    dataset, expected = load_dataset(path, target="y"), pd.read_csv(path, sep="\t")
    assert dataset.feature_names == ("Water content",)
    assert dataset.X[:, 0].tolist() == expected["Water content"].tolist()


@pytest.mark.parametrize("separator", "\t;|,")
@pytest.mark.parametrize(
    "header", ["", "Our own trial mixes\n\n", "Sample name,a,y\n", "Mixes of 2024\n\nlot,a,y\n"]
)
@pytest.mark.parametrize(
    "labels",
    [
        ["lot 7", *"ababa"],
        ["Mix 1", "Mix 2"] * 3,
        ["10 x 20", "10 x 30"] * 3,
        ["12 Main St", "3 Elm St"] * 3,
    ],
)
def test_spaces_in_cells_split_nothing(separator, header, labels, read):
    dataset = read((header + rows(labels, range(6), Y)).replace(",", separator))
    assert (dataset.X[:, -1].tolist(), dataset.y.tolist()) == ([*range(6)], Y)
    assert dataset.X.shape[1] == len(set(labels)) + 1


@pytest.mark.parametrize(
    "content",
    [
        "sizes;y\n" + "".join(f"10,20,3{n % 2},40,50;{y}\n" for n, y in enumerate(Y)),
        "x,sizes,y\n" + rows(range(6), ["2;3", "4;5"] * 3, Y),
        "a b\ty\n" + "".join(f"{n}   {n * n}\t{y}\n" for n, y in enumerate(Y)),
        "length\ty\n" + "".join(f"{n}\t\t{y}\n" for n, y in enumerate(Y)),
    ],
    ids=["commas in cells", "semicolons in cells", "spaces and tabs", "runs of tabs"],
)
def test_a_second_separator(content, read):
    dataset = read(content)
    assert (dataset.target_name, dataset.y.tolist()) == ("y", Y)
    assert len(dataset.feature_names) == {"s": 2, "x": 3, "a": 2, "l": 1}[content[0]]


def test_code_page_850(read):
    content = CLEAN.replace("length", "Kühlung").encode("cp850")
    assert read(content).feature_names[0] == "Kühlung".encode("cp850").decode("latin-1")
    dataset = read(content, encoding="cp850", target="Größe")
    assert (dataset.feature_names[::3], dataset.y.tolist()) == (("Kühlung", "kind=élan"), Y)
    with pytest.raises(DataError, match="not in utf-8"):
        read(content, encoding="utf-8")
    for name in "klingon", "rot13", "":
        with pytest.raises(UsageError, match="--encoding must"):
            read(content, encoding=name)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_blocks_may_end_anywhere(encoding, end, read, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 3)
    content = CLEAN.replace("Größe", "y").replace("\n", end).encode(encoding)
    assert read(content).feature_names[-1] == "kind=élan"
    with pytest.raises(DataError, match="row 4, "):
        read(CLEAN.replace("950", "x").replace("\n", end).encode(encoding))


def test_a_stray_byte_spoils_only_its_own_cell(read):
    assert "kind=élan" in read(CLEAN.encode() + b"1,\xe4sh,2\n").feature_names


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="Pipes have no path here.")
def test_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(CLEAN.encode()))
    os.close(writing)
    assert load_dataset(f"/dev/fd/{reading}").y.tolist() == Y
    os.close(reading)
