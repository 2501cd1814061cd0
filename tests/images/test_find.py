import os

from tests.images.pictures import put
from vision_fs.images.find import find_images


def test_images_of_any_case_and_name_are_found_and_the_rest_ignored(tmp_path, caplog):
    images = ["b/deep/x.jpeg", "a.PNG", "猫/é 1.JPG", os.fsdecode(b"\xe9.jpg"), "dir.jpg/y.HEIC"]
    for name in [*images, ".DS_Store", "._x.jpg", "Thumbs.db", ".cache/z.jpg", "jpg", "raw.NEF"]:
        put(tmp_path / name)
    os.mkfifo(tmp_path / "pipe.jpg")
    assert find_images(tmp_path) == sorted(images)
    assert "1 .nef files" in caplog.text


def test_links_are_followed_but_no_folder_is_read_twice(tmp_path):
    root = tmp_path / "root"
    for name in ("root/real/a.jpg", "elsewhere/b.jpg", "not-ours.jpg"):
        put(tmp_path / name)
    links = {
        "alias": "real",
        "real/loop": "..",
        "up": "..",
        "out": "../elsewhere",
        "copy.jpg": "real/a.jpg",
        "broken.jpg": "nothing",
        "self.jpg": "self.jpg",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert find_images(root) == ["broken.jpg", "copy.jpg", "out/b.jpg", "real/a.jpg", "self.jpg"]
