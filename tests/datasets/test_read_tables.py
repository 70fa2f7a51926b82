import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kernelcast.analytic.errors import KernelcastError
from kernelcast.datasets.readers import read_runs, read_table, source
from kernelcast.datasets.runs import normalise_runs, parameter_columns

CLEAN = "n,layout,time_ms\n512,row,0.5\n1024,col,1234.25\n2048,row,\n"
EXPECTED = normalise_runs(
    pd.DataFrame(
        {"n": [512, 1024, 2048], "layout": ["row", "col", "row"], "time_ms": [0.5, 1234.25, None]}
    )
)


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "runs"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    ("content", "dropped"),
    [
        (CLEAN, {}),
        (gzip.compress(CLEAN.encode(), mtime=0), {}),
        (CLEAN.encode("utf-8-sig"), {}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {}),
        (CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("row,\n", "row"), {}),
        (CLEAN.replace("time_ms", "Time [MS]"), {}),
        (CLEAN.replace("time_ms", "time\n,,ms"), {}),
        ("Kernel time (ms),,\n\n" + CLEAN, {}),
        ("n;layout;time_ms\n512;row;0,5\n1.024;col;1.234,25\n2.048;row;\n", {}),
        ('n,layout,time_ms\n512,row,0.5\n"1,024",col,"1,234.25"\n"2,048",row,n/a\n', {}),
        ("n,layout,time (µs)\n512,row,500\n1024,col,1234250\n2048,row,0".encode("cp1252"), {}),
        (
            "n;layout;time_µs\n512;row;500\n1024;col;1\xa0234\xa0250\n2048;row;0".encode("cp1252"),
            {},
        ),
        ("n,layout,time\n512,row,500 us\n1024,col,1.23425s\n2048,row,\n", {}),
        (CLEAN.replace("\n1024", "\n\n,,\n1024"), {"empty row": 2}),
        (CLEAN.replace("\n1024", "\nn,layout,time_ms\n1024"), {"repeated header": 1}),
        (CLEAN + "Total,,1234.75\nExported on Monday\n", {"total": 1, "note": 1}),
    ],
)
def test_a_table_as_users_save_it(write, content, dropped):
    path = write(content)
    before = path.read_bytes()
    runs = read_runs(path)
    pd.testing.assert_frame_equal(runs, EXPECTED)
    assert runs.attrs["dropped"] == dropped
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", ["parquet", "excel", "csv"])
def test_what_pandas_saves_with_its_index(tmp_path, kind):
    path = tmp_path / "runs.xlsx"
    getattr(EXPECTED, f"to_{kind}")(path)
    pd.testing.assert_frame_equal(read_runs(path), EXPECTED)


def test_a_workbook_is_searched_for_the_sheet_with_times(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["hello"]}).to_excel(book, sheet_name="About", index=False)
        EXPECTED.to_excel(book, sheet_name="Runs", index=False, startrow=2, startcol=1)
    pd.testing.assert_frame_equal(read_runs(tmp_path / "a.xlsx"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "options", "time_ms"),
    [
        ("n,time\n1,250\n", {"time_unit": "us"}, 0.25),
        ("n,Duration (ns)\n1,250000\n", {}, 0.25),
        ("n,kernel_time_s\n1,0.25\n", {}, 250),
        ("n,cost\n1,250\n", {"time_column": "Cost", "time_unit": "ms"}, 250),
        ("n,cpu (ms),gpu (ms)\n1,9,2\n", {"time_column": "gpu (ms)"}, 2),
        ("n,Run1 (ms),Run2 (ms)\n1,2,4\n", {}, 3),
        ("n;time_ms\n1;1,234\n", {"decimal": ","}, 1.234),
        ('n,time,times,compile_time,GFLOP/s\n1,2,"[2, 2]",900,5\n', {"time_unit": "ms"}, 2),
    ],
)
def test_the_time_column_and_its_unit(write, content, options, time_ms):
    runs = read_runs(write(content), **options)
    assert list(runs["time_ms"]) == [time_ms]
    assert parameter_columns(runs) == ["n"]


def test_parameters_that_look_like_times_or_totals_stay(write):
    runs = read_runs(write("op,TILE_S,TIME_STEPS,unit,time_us\nsum,1,2,s,3\nmean,1,2,d,3\n"))
    assert parameter_columns(runs) == ["op", "TILE_S", "TIME_STEPS", "unit"]
    assert list(runs["op"]) == ["sum", "mean"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("n,time\n1,2\n", {}, r'time_ms or "time \(us\)".*time_unit= or --time-unit'),
        ("n,time (min)\n1,2\n", {}, "'min' is not a unit"),
        ("n,time_ms\n1,2\n", {"time_unit": "us"}, "header says ms"),
        ("n,cpu (ms),gpu (ms)\n1,9,2\n", {}, "several columns hold times"),
        ("n,m\n1,2\n", {}, "no column holds a time"),
        (CLEAN, {"time_column": "timems2"}, "Did you mean 'time_ms'"),
        ("n;time_ms\n1;1,234\n", {}, "row 2, column 'time_ms'.*'1,234'"),
        ("n;time_ms\n1;0.5\n2;0,5\n", {}, "row 3, column 'time_ms'.*decimal mark"),
        ("n,time_ms\n1,0,5\n", {}, "row 2: has 3 cells"),
        ("n,time_ms\n1,2\n2,1.2.3\n", {}, "row 3: the time '1.2.3' is not a number"),
        ('n,time_ms\n1,"2\n2,3\n', {}, "row 2: a quote is not closed"),
        ("n,n,time_ms\n1,2,3\n", {}, "two different columns named 'n'"),
        ("1,2\n3,4\n", {}, "no header"),
        ("n,time_ms\n", {}, "no rows"),
        ("", {}, "is empty"),
        ("\n\n", {}, "no rows"),
        ("a," * 20_000 + "\n1", {}, "limit of 10,000 columns"),
        (b"\x7fELF\0\0\1", {}, "is not text"),
        (b"PK\x03\x04junk", {}, "no readable xlsx"),
        (b"PAR1junk", {}, "not readable Parquet"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_file_and_the_cause(write, content, options, message):
    path = write(content)
    with pytest.raises(KernelcastError, match=message) as refusal:
        read_runs(path, **options)
    assert str(refusal.value).startswith(str(path))


def test_a_missing_file(tmp_path):
    with pytest.raises(KernelcastError, match="absent: cannot be read: No such file"):
        read_runs(tmp_path / "absent")


def test_the_size_limit_holds_for_compressed_files(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 2**20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"1" * 2**21, mtime=0))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b"1" * 2**21)
    pd.DataFrame({"time_ms": np.ones(2**18)}).to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(KernelcastError, match="limit of 1 MiB"):
            read_runs(path)


def test_several_files_make_one_table(tmp_path):
    (tmp_path / "a").write_text("n,time_ms,Device\n1,2,A100\n\n")
    (tmp_path / "b").write_text("n,time_us\n\n2,500\n")
    runs = read_runs([tmp_path / "a", str(tmp_path / "b")])
    assert runs["time_ms"].to_dict() == {0: 2, 1: 0.5}
    assert list(runs["device"].fillna("")) == ["A100", ""]
    assert runs.attrs["dropped"] == {"empty row": 2}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("My sweep\n\nTILE;scale\n8;0,5\n16;2\n", {"TILE": [8, 16], "scale": [0.5, 2]}),
        ("Sweep\n\nTILE\n8\n16\n", {"TILE": [8, 16]}),
        ("type,PIPE,fast\nfloat,NA,true\n", {"type": ["float"], "PIPE": ["NA"], "fast": [True]}),
        ("precision\ns\nd\n", {"precision": ["s", "d"]}),
    ],
)
def test_read_table(write, content, expected):
    assert read_table(write(content)).to_dict("list") == expected


ROWS = st.fixed_dictionaries(
    {
        "layout": st.sampled_from(["row", "NA", "a,b", 'say "x"', "é", "x;y"]),
        "TILE": st.integers(-(2**40), 2**40),
        "scale": st.floats(allow_nan=False, allow_infinity=False),
        "fast": st.booleans(),
        "time_ms": st.floats(),
        "status": st.sampled_from(["ok", "compile-failed"]),
        "device": st.sampled_from([None, "RTX 3090", "3090"]),
    }
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.lists(ROWS, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_our_own_csv_reads_back_the_same(tmp_path_factory, rows, separator):
    runs = normalise_runs(pd.DataFrame(rows))
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    runs.to_csv(path, index=False, sep=separator)
    pd.testing.assert_frame_equal(read_runs(path), runs, check_exact=True)


def test_public_tables(data_dir):
    runs = read_runs(data_dir / "amaris/vectorAdd-GTX-680.csv.gz", time_unit="s")
    first = runs.iloc[0]
    assert (first["Input.Size"], first["time_ms"]) == (131072, pytest.approx(0.015616))
    assert first["bandwith"] == "192,256"
