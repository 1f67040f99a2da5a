import pytest

from mmspore.errors import UserError
from mmspore.io.images import list_images, read_image
from mmspore.records import ImageRef


def test_every_picture_is_listed_and_is_read_or_fails_by_name(tmp_path, picture, text):
    picture("a.jpg").rename(tmp_path / "photo.jfif")
    for name in ("IMG_1.HEIC", "b.cr2", "c.gif", "broken.nd2", "broken.czi", "broken.lif", "d.mp4"):
        text(name, "no picture")
    text("notes.txt", "no picture")
    listed = list_images([tmp_path])
    assert read_image(listed.pop("photo.jfif")).shape == (80, 100, 3) and len(listed) == 7
    for name, ref in listed.items():
        with pytest.raises(UserError, match=name):
            read_image(ref)


def test_names_are_paths_below_the_folder(tmp_path, picture, text):
    names = ["Prøve 1/孢子.png", "a.JPG", "a.png", "b/a.png"]
    for name in [*names, "._a.jpg", ".hidden/a.png", "__MACOSX/a.png"]:
        picture(name)
    text("Thumbs.db", "")
    assert list_images([tmp_path]) == {name: ImageRef(tmp_path / name) for name in names}


def test_one_name_in_two_inputs_is_two_images(tmp_path, picture):
    picture("x/a.png"), picture("y/a.png")
    inputs = [tmp_path / "x", tmp_path / "y" / "a.png", tmp_path / "x"]
    assert list(list_images(inputs)) == ["x/a.png", "y/a.png"]


def test_patterns_are_expanded_but_brackets_in_real_names_are_not(tmp_path, picture):
    picture("d[1]/x/a.png"), picture("d[1]/y/b.jpg")
    assert list(list_images([tmp_path / "d[1]"])) == ["x/a.png", "y/b.jpg"]
    assert list(list_images([f"{tmp_path}/d[1]/*/*.png"])) == ["x/a.png"]


def test_our_own_pictures_are_not_input(tmp_path, picture):
    for name in ("a.png", "overlays/own.png", "old/overlays/a.jpg", "old/b.png", "new/a.jpg"):
        picture(name)
    (tmp_path / "old" / ".mmspore").mkdir()
    expected = ["a.png", "old/b.png", "overlays/own.png"]
    assert list(list_images([tmp_path], exclude=[tmp_path / "new"])) == expected
    assert list(list_images([f"{tmp_path}/**/*.*"], exclude=[tmp_path / "new"])) == expected


def test_a_loop_of_links_ends(tmp_path, picture):
    picture("x/a.png")
    try:
        (tmp_path / "x" / "up").symlink_to(tmp_path)
    except OSError:
        pytest.skip("links need a privilege here")
    assert list(list_images([tmp_path])) == ["x/a.png"]


def test_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(UserError, match="no images found"):
        list_images([tmp_path])
    with pytest.raises(UserError, match="no such file or folder"):
        list_images([tmp_path / "absent"])
    tmp_path.joinpath(*"d" * 34).mkdir(parents=True)
    with pytest.raises(UserError, match="nested more than 32 deep"):
        list_images([tmp_path])
