"""What a person drew is counted as they meant it, or the file is named."""

import json
import math

import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools import mask as rle

from mmspore.apis.dataset import convert_dataset
from mmspore.errors import UserError
from mmspore.io.labels import annotations, read_labels
from mmspore.io.labels.labelme import write_labelme
from mmspore.records import Field, ImageRef, Objects

POINTS = dict(Head1=[20, 30], Head2=[40, 30], Tail1=[5, 30], Tail2=[70, 30])


def box(label, x0, y0, x1, y1, group=None):
    return dict(label=label, shape_type="rectangle", points=[[x0, y0], [x1, y1]], group_id=group)


def labelme(*shapes, size=(100, 80)):
    return dict(imagePath="a.png", shapes=shapes, imageWidth=size[0], imageHeight=size[1])


def coco(*entries, names=("a.png",)):
    return dict(
        images=[dict(id=n, file_name=name, width=100, height=80) for n, name in enumerate(names)],
        annotations=[dict(image_id=0, category_id=1) | entry for entry in entries],
        categories=[dict(id=1, name="Ag")],
    )


def cvat(shapes):
    return (
        f'<annotations><image name="a.png" width="100" height="80">{shapes}</image></annotations>'
    )


def voc(body):
    return f"<annotation><object><name>Ag</name>{body}</object></annotation>"


def studio(*values, image="/data/upload/1/0a1b2c3d-a.png"):
    size = dict(original_width=100, original_height=80)
    result = [dict(id=f"r{n}", value=value, **size) for n, value in enumerate(values)]
    return [dict(data=dict(image=image), annotations=[dict(result=result)])]


@pytest.fixture
def read(tmp_path, picture, text):
    picture("a.png")

    def read(content):
        text("a.xml" if isinstance(content, str) else "a.json", content)
        labelled = read_labels(tmp_path)
        return labelled.fields[0].objects, labelled.faults

    return read


def painted(*corners):
    mask = np.zeros((80, 100), np.uint8, order="F")
    for x, y in corners:
        mask[y : y + 20, x : x + 10] = 1
    return mask


def as_runs(mask, compressed):
    if compressed:
        return dict(size=[80, 100], counts=rle.encode(mask)["counts"].decode())
    changes = np.flatnonzero(np.diff(mask.ravel("F"))) + 1
    return dict(size=[80, 100], counts=np.diff([0, *changes, mask.size]).tolist())


UPRIGHT = "<bndbox><xmin>35</xmin><ymin>25</ymin><xmax>55</xmax><ymax>35</ymax></bndbox>"
TURN = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
RO = f"<cx>45</cx><cy>30</cy><w>20</w><h>10</h><angle>{math.pi / 2}</angle>"
PERCENT = dict(x=40, y=25, width=10, height=25, rectanglelabels=["Ag"])
SAME_BOX = {
    "coco brush": coco(dict(iscrowd=1, segmentation=as_runs(painted((40, 20)), False))),
    "coco compressed": coco(dict(iscrowd=1, segmentation=as_runs(painted((40, 20)), True))),
    "coco turned": coco(dict(bbox=[35, 25, 20, 10], attributes=dict(rotation=90))),
    "voc turned": voc(UPRIGHT + TURN),
    "rolabelimg": voc(f"<robndbox>{RO}</robndbox>"),
    "cvat box": cvat('<box label="Ag" xtl="40" ytl="20" xbr="50" ybr="40"/><tag label="ok"/>'),
    "cvat turned": cvat('<box label="Ag" xtl="35" ytl="25" xbr="55" ybr="35" rotation="270"/>'),
    "cvat polygon": cvat('<polygon label="Ag" points="40,20;50,30;45,40"/>'),
    "cvat ellipse": cvat('<ellipse label="Ag" cx="45" cy="30" rx="10" ry="5" rotation="90"/>'),
    "cvat mask": cvat('<mask label="Ag" rle="1, 199" left="40" top="20" width="10" height="20"/>'),
    "studio box": studio(PERCENT),
    "studio local": studio(PERCENT, image="/data/local-files/?d=my%20set/a.png"),
    "studio turned": studio(PERCENT | dict(x=50, width=20, height=12.5, rotation=90)),
    "studio polygon": studio(dict(points=[[40, 25], [50, 30], [45, 50]], polygonlabels=["Ag"])),
    "studio ellipse": studio(dict(x=45, y=37.5, radiusX=5, radiusY=12.5, ellipselabels=["Ag"])),
    "studio min": [
        dict(
            image="a.png",
            annotator=1,
            label=[PERCENT | dict(original_width=100, original_height=80)],
        )
    ],
}


@pytest.mark.parametrize("tool", SAME_BOX)
def test_every_tool_gives_the_box_that_was_drawn(read, tool):
    objects, faults = read(SAME_BOX[tool])
    np.testing.assert_allclose(objects.boxes, [[40, 20, 50, 40]], atol=1e-6)
    assert not faults


def test_cvat_skeletons_and_lines_belong_to_their_spore(read):
    joints = "".join(f'<points label="{n}" points="{x},{y}"/>' for n, (x, y) in POINTS.items())
    objects, faults = read(
        cvat(
            '<box label="Ag" xtl="20" ytl="25" xbr="40" ybr="35"/>'
            f'<skeleton label="ends">{joints}</skeleton>'
            '<polyline label="tube" points="70,30;40,30"/>'
        )
    )
    assert objects.keypoints[0].tolist() == list(POINTS.values()) and not faults
    assert objects.tubes.lines.ends.tolist() == [[70, 30]]


def test_a_mask_of_many_spores_is_a_crowd_and_never_background(tmp_path, read):
    crowd = as_runs(painted((10, 20), (40, 20), (70, 20)), True)
    objects, faults = read(coco(dict(iscrowd=1, segmentation=crowd)))
    assert not len(objects) and "is a crowd" in faults[0]
    assert read_labels(tmp_path).fields[0].partial


@pytest.mark.parametrize(
    ("drawn", "size"), [((80, 40, 100, 80), (200, 160)), ((40, 20, 50, 40), (20, 10))]
)
def test_labels_of_another_size_land_on_their_spores(read, drawn, size):
    objects, faults = read(labelme(box("Ag", *drawn), size=size))
    assert objects.boxes.tolist() == [[40, 20, 50, 40]] and "100×80" in faults[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (labelme(box("Ag", 4, 2, 50, 40), size=(80, 100)), "cropped, turned or stretched"),
        (labelme(box("Ag", 8, 3, 50, 40), box("Ng", 8, 3, 50, 40)), r"'Ag' at \(8, 3\).*'Ng'"),
        (labelme(box("Ag", 8, 3, 50, 40), box("Ng", 10, 5, 52, 42)), r"'Ag' at \(8, 3\).*'Ng'"),
        (labelme(dict(label="Ng", shape_type="point", points=[[5, 6]])), "is a dot"),
        (studio(dict(rle=[1], brushlabels=["Ag"])), "painted"),
        ("<annotations><track/></annotations>", "CVAT for images"),
    ],
    ids=["turned", "two classes", "shifted copy", "dot", "brush", "video"],
)
def test_an_ambiguous_file_is_named_and_not_counted(read, content, cause):
    with pytest.raises(UserError, match=rf"a\.\w+: .*{cause}"):
        read(content)


@pytest.mark.parametrize(("shift", "spores"), [(0, 1), (2, 1), (30, 2)])
def test_a_spore_copied_with_its_group_id_is_named_and_keeps_its_tails(read, shift, spores):
    shapes = []
    for down in (0, shift):
        shapes.append(box("Ag", 20, 20 + down, 40, 40 + down, 1))
        for name, (x, y) in POINTS.items():
            shapes.append(dict(label=name, shape_type="point", points=[[x, y + down]], group_id=1))
    objects, faults = read(labelme(*shapes))
    assert objects.keypoints[:, 2:, 0].tolist() == [[5, 70]] * spores
    assert "a.json" in faults[0] and "has the group id of 'Ag' at (20, 20)" in faults[0]


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
def test_images_not_yet_labelled_are_not_empty_fields(tmp_path, picture, text, label_format):
    names = [picture(f"set/{number}.png").name for number in range(4)]
    if label_format == "coco":
        text("set/all.json", coco(dict(bbox=[1, 1, 9, 9]), names=names))
    else:
        text("set/classes.txt", "Ag")
        for number in range(4):
            text(f"set/{number}.txt", "" if number else "0 0.5 0.5 0.2 0.2")
    labelled = read_labels(tmp_path / "set")
    assert (len(labelled.fields), len(labelled.unlabelled)) == (1, 3)
    assert "3 of 4 images" in labelled.faults[0] and "--keep-empty" in labelled.faults[0]
    for to in ("labelme", "coco"):
        convert_dataset(tmp_path / "set", tmp_path / to, to, keep_empty=True)
        assert len(read_labels(tmp_path / to).fields) == 4


def test_a_file_of_too_many_values_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr(annotations, "MAX_LABELME_VALUES", 50)
    with pytest.raises(UserError, match=r"a\.json: past the limit of 50 values"):
        read(labelme(*[box("Ag", 1, 1, 9, 9)] * 10))


@pytest.mark.parametrize("kind", ["deep.png", "deep.tif", "colour.tif", "stack.tif", "plain.png"])
def test_labelme_is_given_a_picture_that_it_can_show(tmp_path, kind):
    image, ramp = tmp_path / kind, np.tile(np.arange(100, dtype=np.uint16) * 40, (80, 1))
    if kind.endswith(".png"):
        Image.fromarray(ramp if kind == "deep.png" else np.uint8(ramp // 16)).save(image)
    elif kind == "stack.tif":
        planes = np.uint8([ramp // 16] * 2)
        tifffile.imwrite(image, planes, imagej=True, metadata=dict(axes="ZYX"))
    else:
        tifffile.imwrite(image, np.dstack([ramp] * 3) if kind == "colour.tif" else ramp)
    field = Field(kind, ImageRef(image), 100, 80, ("Ag",), Objects([[1, 1, 9, 9]], [0]))
    write_labelme(field, tmp_path / "a.json")
    shown = tmp_path / json.loads((tmp_path / "a.json").read_bytes())["imagePath"]
    assert (shown == image) == (kind == "plain.png")
    pixels = np.array(Image.open(shown))
    assert pixels.dtype == np.uint8 and pixels.shape[:2] == (80, 100) and pixels.max() > 150
    labelled = read_labels(tmp_path)
    assert labelled.fields[0].path == image and not labelled.unlabelled
