import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.images.pictures import put
from vision_fs.errors import VfsError
from vision_fs.storage.folder import list_images
from vision_fs.storage.label_file import read_label_file


def listed(column):
    return None if column is None else column.tolist()


@pytest.mark.parametrize(
    ("folders", "labels", "split"),
    [
        (["."], None, None),
        ([".", "cat", "dog/2020"], ["", "cat", "dog"], None),
        (["cat"], ["cat"], None),
        (["car", "train"], ["car", "train"], None),
        (["Test/cat", "train/dog/x", "valid/cat"], ["cat", "dog", "cat"], ["test", "train", "val"]),
        (["extra/cat", "test", "train/cat"], ["", "", "cat"], ["", "test", "train"]),
        (["test", "train"], None, ["test", "train"]),
        (["train/cat", "train/dog"], ["cat", "dog"], ["train", "train"]),
        (["archive/cat", "archive/dog"], ["cat", "dog"], None),
        (["archive/test/cat", "archive/train/cat"], ["cat", "cat"], ["test", "train"]),
    ],
)
def test_subfolders_give_labels_and_split(tmp_path, folders, labels, split):
    for folder in folders:
        put(tmp_path / folder / "0.jpg")
    images = list_images(tmp_path)
    assert (listed(images.labels), listed(images.split)) == (labels, split)


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(VfsError, match="no images"):
        list_images(tmp_path)
    with pytest.raises(VfsError, match="does not exist"):
        list_images(tmp_path / "absent")


def labelled(tmp_path, text, ids=("a/1.jpg", "a/2.jpg", "b/1.jpg")):
    return read_label_file(put(tmp_path / "labels.csv", text.encode()), tmp_path / "images", ids)


@pytest.mark.parametrize("folder", [".", "images"])
@pytest.mark.parametrize("prefix", ["", "images/", ".\\images\\", "{root}/images/"])
def test_names_may_start_from_the_folder_the_table_or_the_root(tmp_path, folder, prefix):
    for name in ("1.jpg", "é.jpg"):
        put(tmp_path / "images" / unicodedata.normalize("NFD", name))
    prefix = prefix.format(root=tmp_path)
    table = put(tmp_path / "l.csv", f"Query,File,Label\n0,{prefix}é.jpg,07\n1.0,{prefix}1.jpg,x\n".encode())
    images = list_images(tmp_path / folder, table)
    assert (listed(images.labels), listed(images.queries)) == (["x", "07"], [True, False])


def test_a_table_without_a_split_keeps_that_of_the_folders(tmp_path):
    for name in ("test/1.jpg", "train/2.jpg"):
        put(tmp_path / name)
    images = list_images(tmp_path, put(tmp_path / "l.csv", b"file,label\n2.jpg,dog\n1.jpg,cat\n"))
    assert (listed(images.labels), listed(images.split)) == (["cat", "dog"], ["test", "train"])


def test_unmatched_rows_and_images_are_named(tmp_path, caplog):
    fields = labelled(tmp_path, "file,label,split\ngone.jpg,x,test\nb/1.jpg,y,train\n2.jpg,z,Val\n")
    assert (listed(fields["labels"]), listed(fields["split"])) == (["", "z", "y"], ["", "val", "train"])
    assert "'gone.jpg'" in caplog.text and "'a/1.jpg'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\na/1.jpg,x\na/1.jpg,y\n", "a/1.jpg both the label 'x' and 'y'"),
        ("file,label,split\na/1.jpg,x,train\n./a/1.jpg,x,test\n", "a/1.jpg both the split"),
        ("file,label\n1.jpg,x\n", "could be any of 'a/1.jpg', 'b/1.jpg'"),
        ("file,label\n9.jpg,x\n", "No row"),
        ("name,label\na/1.jpg,x\n", "0 columns called 'file'"),
        ("file,label,label\na/1.jpg,x,y\n", "2 columns called 'label'"),
        ("file,label,split\na/1.jpg,x,later\n", "'later'"),
        ("file,label,query\na/1.jpg,x,maybe\n", "'maybe'"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    with pytest.raises(VfsError, match=message):
        labelled(tmp_path, text)


NAMES = st.from_regex(r"([ab]/){0,2}[a-c猫][a-c,;'\" é]{0,5}\.jpg", fullmatch=True)
FACTS = st.tuples(
    st.sampled_from(["cat", "a, b", 'say "hi"', "007", "猫", "=1+1"]),
    st.sampled_from(["train", "val", "test"]),
    st.booleans(),
)


@given(st.dictionaries(NAMES, FACTS, min_size=1), st.permutations(range(4)), st.sampled_from(",;\t"))
def test_each_image_gets_its_own_row_in_any_order(tmp_path_factory, facts, order, delimiter):
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    lines = [("file", "label", "split", "query"), *((name, *row) for name, row in facts.items())]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([line[i] for i in order] for line in lines)
    ids = sorted(facts)
    fields = read_label_file(path, path.parent, ids)
    queries = fields.get("queries", [False] * len(ids))
    assert list(zip(fields["labels"], fields["split"], queries, strict=True)) == [facts[name] for name in ids]
