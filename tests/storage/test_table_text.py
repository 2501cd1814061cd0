"""CSV and Excel tables as people save them: each gives the clean table's result, or names the fault."""

import gzip
import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from vision_fs.errors import VfsError
from vision_fs.storage.tables import delimited, formats, read_cells, read_table, write_csv

CLEAN = """id,gene A,count,class
s1,1.5,1200,tumour
s2,-2.25,15,normal
s3,1234.5,7,tumour
s4,0.5,2500000,normal
"""
VALUES = [[1.5, 1200], [-2.25, 15], [1234.5, 7], [0.5, 2500000]]
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO)

    def call(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, **options)

    return call


def assert_clean(data):
    assert data.X.tolist() == VALUES
    assert data.names == ["gene A", "count"]
    assert data.ids.tolist() == ["s1", "s2", "s3", "s4"]
    assert data.labels.tolist() == ["tumour", "normal"] * 2


def transposed(text):
    return "\n".join(map(",".join, zip(*(line.split(",") for line in text.splitlines()), strict=True)))


SAME = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("gene A", '"gene A"').replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace("2500000", "2\u202f500\u202f000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Results, 2024\n\n" + CLEAN,
    "padded title": "Results,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-03-01\nRows,4\nBy,the,lab\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "groups above names": "about,measured,measured,about\n" + CLEAN,
    "empty rows": CLEAN.replace("s3", "\n  \n,,,\ns3") + ",,,\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "case": CLEAN.replace("class", "CLASS ").replace("7,tumour", "7,Tumour."),
    "pandas index": CLEAN.replace("id,", ","),
    "R row names": CLEAN.replace("id,", ""),
    "savetxt": "# " + CLEAN,
    "only text column": CLEAN.replace("class", "diagnosis"),
    "notes": CLEAN.replace("class\n", "class,notes\n").replace("r\n", "r,\n").replace("l\n", "l,again\n"),
}


@pytest.mark.parametrize("form", SAME)
def test_other_ways_to_write_a_table(read, form):
    assert_clean(read(SAME[form]))


def test_lines_are_counted_across_batches_and_quoted_line_ends(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 30)
    text = CLEAN.replace("s2", '"s2' + "\n" * 40 + '"')
    assert_clean(read(text))
    with pytest.raises(VfsError, match="line 45 "):
        read(text.replace("0.5", "?"))


def test_gzip_and_capital_suffix(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "t.TXT.GZ"))


@pytest.mark.parametrize("title", ["", "Expression\n\n"])
def test_features_in_rows(read, title):
    assert_clean(read(title + transposed(CLEAN), transpose=True))


def test_descriptions_beside_features_in_rows(read, caplog):
    lines = transposed(CLEAN).splitlines()
    beside = ["entrez,{},about", "7157,{},a gene", "672,{},another", ",{},"]
    assert_clean(read("\n".join(map(str.format, beside, lines)), transpose=True))
    assert "'entrez', 'about'" in caplog.text


def test_catalogue_numbers_name_features_in_rows(read):
    genes = [str(number) for number in (7157, 672, 1956, 4609, 207, 5728, 3845, 673)]
    data = read("Entrez,s1,s2\n" + "".join(f"{gene},0.5,2\n" for gene in genes), transpose=True)
    assert (data.names, data.ids.tolist()) == (genes, ["s1", "s2"])


def test_forgetting_to_transpose_is_pointed_out(read):
    with pytest.raises(VfsError, match="--transpose"):
        read(transposed(CLEAN))


FAULTS = {
    "gap": (CLEAN.replace("-2.25", "n/a"), r"line 3 .*'gene A'.* 'n/a'"),
    "empty cell": (CLEAN.replace("1.5", ""), r"line 2 .*'gene A'.* ''"),
    "word in the first row": (CLEAN.replace("id,", ",").replace("1.5", "high"), r"line 2 .* 'high'"),
    "word and no header": ("1.5,high,2.5\n1,2,3\n4,5,6\n", r"line 1 .* 'high'"),
    "infinity": (CLEAN.replace("0.5", "1e999"), r"line 5 .*too large"),
    "percentages": ("a,b\n1,5%\n2,5%\n3,7%\n", r"line 2 .* '5%'"),
    "units": (CLEAN.replace("s1", ",mg,mg,\ns1"), r"line 2 .* 'mg'"),
    "comma either way": ("a;b\n1,200;3\n5;4\n", r"line 2 .* '1,200'.*thousands or decimals"),
    "two decimal marks": (SEMICOLONS.replace("0.5", "0,5"), r"line 5 .* '0,5'.*decimal mark"),
    "short row": (CLEAN.replace("15,", ""), r"line 3.* 3 of the usual 4"),
    "long row": (CLEAN.replace("1.5", "1,5"), r"line 2.* 5 of the usual 4"),
    "open quote": (CLEAN.replace("15,normal", '15,"normal'), r"line 3 .*quotes"),
    "totals": (CLEAN + "Total,1234.25,2501222,\n", r"line 6, 'Total'"),
    "header only": ("a,b,class\n", "no rows"),
    "empty": ("\n", "empty"),
    "not UTF-8": (CLEAN.replace("tumour", "tumeur é").encode("latin-1"), "UTF-8"),
    "two label columns": ("a,label,target\n1,p,0\n2,q,1\n", "'label', 'target'.*--label"),
    "continuous labels": ("a,target\n" + "".join(f"{i % 3},{i}.25\n" for i in range(9)), "continuous"),
    "unknown part": ("a,split\n1,train\n2,holdout\n", "'holdout'"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_named(read, fault):
    text, message = FAULTS[fault]
    with pytest.raises(VfsError, match=r"t\.csv: .*" + message):
        read(text)


def test_chosen_roles_are_announced_and_can_be_overridden(read, caplog):
    read(CLEAN)
    assert "'class'" in caplog.text and "'id'" in caplog.text
    data = read("code,grade,a\n007,1,0.5\n010,2.0,0.7\n011,2,0.9\n", label="GRADE", id="code")
    assert (data.ids.tolist(), data.labels.tolist(), data.names) == (
        ["007", "010", "011"],
        ["1", "2", "2"],
        ["a"],
    )
    with pytest.raises(VfsError, match="Did you mean 'class'"):
        read(CLEAN, label="clas")


@pytest.mark.parametrize("name", ["", "id", "PassengerId", "patient_id", "Unnamed: 0", "index", "position"])
def test_a_numeric_id_is_no_feature(read, name):
    data = read(f"{name},a,y\n" + "".join(f"{i + 1},{i % 3}.5,{i % 2}\n" for i in range(12)))
    assert (data.names, data.ids[0]) == (["a"], "1")


def test_doubtful_ids_are_pointed_out(read, caplog):
    rows = "".join(f"{i % 3}.5,{1000 + 7 * i},{i // 2},1.3{i},{i % 2}\n" for i in range(8))
    assert read("acid,serial,subject_id,index,y\n" + rows).names == ["acid", "serial", "index"]
    assert "serial numbers (see --id): 'serial'" in caplog.text and "'subject_id'" in caplog.text


def test_a_coordinate_called_y_is_a_feature(read):
    data = read("x,y,species\n1,2,a\n3,4,b\n5,2,a\n")
    assert (data.names, data.labels.tolist()) == (["x", "y"], ["a", "b", "a"])
    assert read("x,y\n1.5,0\n3,1\n").labels.tolist() == ["0", "1"]


def test_labels_that_differ_in_case_or_are_missing(read):
    labels = read("a,label\n1,A\n2,a\n3,NA\n4,\n5,caf\u00e9\n6,Cafe\u0301\n").labels
    assert labels.tolist() == ["A", "a", "", "", "café", "café"]


def test_a_stray_label_is_pointed_out(read, caplog):
    assert read("a,label\n1,cat\n1,cat\0\n2,dog\n2,dog\n2,dgo\n").labels[1] == "cat"
    assert "check its spelling: 'dgo'" in caplog.text


def test_no_header(read):
    data = read("5.1,3.5,setosa\n4.9,3.0,setosa\n6.2,2.9,virginica\n")
    assert (data.X.shape, data.names, data.labels[0]) == ((3, 2), None, "setosa")
    assert read("1,0.5\n0,0.7\n1,0.2\n", label="x0").X.tolist() == [[0.5], [0.7], [0.2]]


@pytest.mark.parametrize(
    ("header", "width"),
    [("0,1,2", 3), ("0,1,label", 2), (",".join(str(400 + 2.5 * j) for j in range(9)), 9)],
)
def test_numbers_as_column_names(read, header, width):
    n_cells = header.count(",") + 1
    row = ",".join([*(["0.5", "0.25"] * n_cells)[: n_cells - 1], "1"])
    data = read(f"{header}\n{row}\n{row}\n")
    assert data.names == header.split(",")[:width] and len(data.ids) == 2


def test_text_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(formats, "MAX_TEXT_BYTES", 50)
    for text, name in ((CLEAN, "t.csv"), (gzip.compress(CLEAN.encode()), "t.csv.gz")):
        with pytest.raises(VfsError, match="more than 50 B"):
            read(text, name)


def workbook(path, cells=()):
    book = Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet("Data")
    sheet.append([None, "A title"])
    sheet.append([None, "id", "gene A", "count", "class"])
    for i, row in enumerate(VALUES):
        sheet.append([None, f"s{i + 1}", *row, ("tumour", "normal")[i % 2]])
    for place, value in dict(cells).items():
        sheet[place] = value
    book.save(path)
    return path


def test_workbooks(tmp_path):
    assert_clean(read_table(workbook(tmp_path / "t.xlsx", {"C3": "1.5"})))
    with pytest.raises(VfsError, match=r"line 4 .*#DIV/0!"):
        read_table(workbook(tmp_path / "t.xlsx", {"C4": "#DIV/0!"}))
    with pytest.raises(VfsError, match="XFD1000000"):
        read_table(workbook(tmp_path / "t.xlsx", {"XFD1000000": "stray"}))


def test_cells_of_a_small_table(tmp_path):
    (tmp_path / "l.csv").write_text("My labels\n\nFile; Label\n a, b.jpg ;01\n\nc.jpg\n")
    assert read_cells(tmp_path / "l.csv") == [["File", "Label"], ["a, b.jpg", "01"], ["c.jpg", ""]]


def test_formulas_are_written_as_text(tmp_path):
    write_csv(tmp_path / "o.csv", ["=a", "b"], [["@SUM(A1)", -1.5], ["-1", None]])
    assert (tmp_path / "o.csv").read_text().splitlines() == ["'=a,b", "'@SUM(A1),-1.5", "-1,"]
    assert read_cells(tmp_path / "o.csv")[1] == ["@SUM(A1)", "-1.5"]


@given(
    st.lists(st.tuples(*[st.integers(-(10**9), 10**9)] * 2), min_size=1, max_size=5),
    st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
    st.sampled_from(";\t|"),
)
def test_every_convention_gives_the_same_numbers(tmp_path_factory, cents, convention, separator):
    path, values = tmp_path_factory.getbasetemp() / "n.csv", np.array(cents) / 100
    marks = str.maketrans(dict(zip(",.", convention, strict=True)))
    lines = [separator.join(f"{value:,.2f}".translate(marks) for value in row) for row in values]
    path.write_text("\n".join([f"a{separator}b", *lines]))
    assert read_table(path).X.tolist() == values.tolist()


CELLS = ["", "1", "2.5", "1,5", "-", "nan", "a", "y", "id", "x", "split", "train", '"', "1:2", " ", "Total"]


@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6), st.sampled_from(",; "), st.booleans()
)
def test_any_text_is_read_or_refused(tmp_path_factory, rows, separator, transpose):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(map(separator.join, rows)))
    try:
        data = read_table(path, transpose=transpose)
    except VfsError as error:
        assert "\n" not in str(error)
    else:
        assert 0 < len(data.ids) == data.X.shape[0] and np.isfinite(data.X.sum())
