"""Workbooks, Parquet and MATLAB files, and the limits on size."""

import io
import struct
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.io import savemat

from pbpbench.data import load_dataset
from pbpbench.data.tables import limits
from pbpbench.errors import DataError, UsageError

SAMPLES = Path(__file__).parent / "samples"
X = np.random.default_rng(0).normal(size=(9, 3))
Y = np.array([1.125, 2.25, 7.375, 1.5, 4.625, 9.75, 3.875, 5.0, 2.125])


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def mat(**variables):
    return saved(lambda file: savemat(file, variables, do_compression=True))


@pytest.mark.parametrize(("name", "row"), [("error-cells.xlsx", 5), ("error-cells.xls", 4)])
def test_error_cells_are_named(name, row):
    with pytest.raises(DataError, match=rf"row {row}, column 2 .*--na '#DIV/0!'"):
        load_dataset(SAMPLES / name)
    assert np.isnan(load_dataset(SAMPLES / name, na=["#DIV/0!", "#VALUE!"]).X).sum() == 1


def test_a_merged_cell_counts_in_each_of_its_rows():
    sites = load_dataset(SAMPLES / "merged-cells.xlsx").X[:, :3].argmax(axis=1)
    assert sites.tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_sheets_titles_and_dates_in_a_workbook(read):
    book = openpyxl.Workbook()
    for sheet, sign in (book.active, 1), (book.create_sheet("Later"), -1):
        sheet.append(["A merged title"])
        sheet.merge_cells("A1:B2")
        sheet["A3"], sheet["B3"] = "day", "y"
        for day, y in enumerate(Y, 1):
            sheet.append([date(1970, 2, day), sign * y])
    content = saved(book.save)
    assert read(content).X[:, 0].tolist() == list(range(31, 40))
    for options in {"sheet": "later"}, {"sheet": 2, "skip_rows": 2, "decimal": ","}:
        assert read(content, **options).y.tolist() == (-Y).tolist()
    with pytest.raises(UsageError, match="--sheet one of 'Sheet', 'Later'"):
        read(content, sheet="Last")


def test_parquet(read):
    frame = pd.DataFrame(
        {
            "a": X[:, 0],
            "count": pd.array([None, *range(8)], dtype="Int64"),
            "kind": pd.Categorical(list("ppqppqppq")),
            "day": pd.date_range("1970-01-02", periods=9),
            "lists": [[1]] * 9,
            "y": Y,
        },
        index=[5, 3, 8, 1, 0, 2, 7, 6, 4],
    )
    content = saved(frame.to_parquet)
    dataset = read(content)
    assert dataset.feature_names == ("a", "count", "kind=p", "kind=q", "day")
    np.testing.assert_array_equal(dataset.X[0], [X[0, 0], np.nan, 1, 0, 1])
    assert dataset.y.tolist() == Y.tolist()
    assert read(saved(frame.set_index("day").to_parquet)).feature_names[0] == "day"
    with pytest.raises(DataError, match="damaged or cut short"):
        read(content[:-20])


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"data": np.column_stack([X, Y])}, {}),
        ({"data": np.column_stack([X, Y]).T}, {}),
        ({"X": X, "y": Y[:, None], "seed": 1, "about": "Made up"}, {"target": "y"}),
        ({"targets": Y, "inputs": X.T}, {}),
        ({"t": Y, "x": X.T, "other": Y**2}, {"target": "t", "inputs": "x"}),
        ({"y": Y, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}, {"target": "y"}),
        ({"train": np.column_stack([X, Y]), "test": np.ones((20, 4))}, {"sheet": "train"}),
    ],
)
def test_matlab_files(variables, options, read):
    dataset = read(mat(**variables), **options)
    assert (dataset.X.tolist(), dataset.y.tolist()) == (X.tolist(), Y.tolist())


def test_matlab_words_and_faults(read, monkeypatch):
    words = np.array(list("ppqppqppq"), dtype=object)
    assert read(mat(X=X, kind=words)).y.tolist() == words.tolist()
    with pytest.raises(UsageError, match="just one of 'T1', 'T2'"):
        read(mat(X=X, T=X[:, :2]), target="T")
    for content, cause in [
        (b"MATLAB 7.3 MAT-file" + bytes(200), "save -v7"),
        (mat(X=X, y=Y)[:-9], "damaged"),
        (mat(s={"a": Y}, z=X * 1j), "no matrix of real numbers"),
    ]:
        with pytest.raises(DataError, match=cause):
            read(content)
    monkeypatch.setattr(limits, "MAX_CELLS", 30)
    with pytest.raises(DataError, match="36 cells"):
        read(mat(X=X, y=Y))


def test_empty_rows_do_not_count_toward_the_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 8)
    text = pd.DataFrame({"a": X[:, 0], "y": Y}).to_csv(index=False)
    assert read(text + ",\n" * 1000).y.tolist() == Y.tolist()
    with pytest.raises(DataError, match="limit is 100 cells"):
        read(text + "1,2\n" * 1000)


def test_declared_categories_stay_categories(read):
    postcodes = load_dataset(SAMPLES / "postcodes.parquet").feature_names
    assert postcodes == tuple(f"postcode={code}" for code in ("01234", "04109", "10115", "80331"))
    frame = pd.DataFrame({"site": pd.Categorical([7, 20, 3] * 3), "y": Y})
    assert read(saved(frame.to_parquet)).feature_names == ("site=20", "site=3", "site=7")

    head = "@relation r\n@attribute a {1,2,3}\n@attribute b {0,1}\n@attribute y {NA,EU}\n@data\n"
    text = head + "1,0,NA\n2,1,EU\n3,0,NA\n" * 2
    dataset = read(text)
    assert dataset.feature_names == ("a=1", "a=2", "a=3", "b")
    assert dataset.y.tolist() == ["NA", "EU", "NA"] * 2
    assert read(text, target="b").task == "classification"
    assert read(text, target="a", task="regression").y.tolist() == [1, 2, 3] * 2


def test_booleans_stay_booleans(read):
    frame = pd.DataFrame({"a": Y, "y": Y > 3})
    for content in (
        saved(frame.to_parquet),
        saved(lambda file: frame.to_excel(file, index=False)),
        mat(a=Y, y=Y > 3),
    ):
        y = read(content).y
        assert (y.dtype, y.tolist()) == (bool, (Y > 3).tolist())


def test_matlab_objects_do_not_hide_the_matrices(read):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    opaque_class = element(6, struct.pack("<II", 17, 0))
    names = b"".join(element(1, text) for text in (b"when", b"MCOS", b"datetime"))
    reference = saved(lambda file: savemat(file, {"v": np.zeros((6, 1), np.uint32)}))[128:]
    content = mat(X=X, y=Y)
    dataset = read(content[:128] + element(14, opaque_class + names + reference) + content[128:])
    assert (dataset.X.tolist(), dataset.y.tolist()) == (X.tolist(), Y.tolist())
    assert "Left out 1 MATLAB object" in " ".join(dataset.notes)


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY"])
def test_repeated_text_in_parquet_counts_in_each_cell(encoding, read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    columns = pa.table({"a": ["x" * 1_000] * 2_000, "y": range(2_000)})
    options = {"use_dictionary": False, "column_encoding": {"a": encoding}} if encoding else {}
    with pytest.raises(DataError, match="limit of 1 MB unpacked"):
        read(saved(lambda file: parquet.write_table(columns, file, **options)))


def test_other_small_files_that_unpack_to_much(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    cells = np.empty(2, object)
    cells[:] = [np.zeros(200_000), 1]
    with zipfile.ZipFile(book := io.BytesIO(), "w") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 10_000}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", '<c r="A1" t="s"><v>0</v></c>' * 200)
    for content in mat(cells=cells), book.getvalue():
        with pytest.raises(DataError, match="limit of 1 MB unpacked"):
            read(content)
