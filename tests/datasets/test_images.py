import numpy as np
import pytest
import scipy.io
from drawings import drawing
from PIL import Image

from manyclass.datasets.data import read_data
from manyclass.datasets.images import UnreadableImageError, open_image

PICTURE = drawing(0, 0).crop((0, 0, 80, 60))
PIXELS = np.asarray(PICTURE)


def on_transparent_black():
    return Image.fromarray(np.dstack([0 * PIXELS] * 3 + [255 - PIXELS]))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("bits.png", PICTURE.convert("1")),
        ("palette.gif", PICTURE.convert("P")),
        ("print.tiff", PICTURE.convert("CMYK")),
        ("alpha.png", on_transparent_black()),
        ("deep.png", Image.fromarray(PIXELS.astype(np.uint16) * 257)),
    ],
)
def test_every_kind_of_image_looks_the_same(name, image, tmp_path):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(open_image(tmp_path / name, "L"), PIXELS)


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PICTURE.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(open_image(tmp_path / "turned.png", "L"), PIXELS)


@pytest.mark.parametrize("side", [9000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side, tmp_path):
    (tmp_path / "huge.pgm").write_bytes(f"P5 {side} {side} 255\n".encode())
    with pytest.raises(UnreadableImageError, match="80,000,000 pixels"):
        open_image(tmp_path / "huge.pgm", "L")


def listing(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    data = read_data(root)
    return data.y.tolist(), None if data.parts is None else data.parts.tolist()


def test_a_class_is_the_path_below_the_root(tmp_path):
    files = ["a/x/1.JPG", "b/x/photo", "b/x/._1.jpg", "b/x/notes.txt", "train/1.png", "test/1.png"]
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert listing(tmp_path, *files) == (["a/x", "b/x", "test", "train"], None)


def test_split_folders_share_their_classes(tmp_path):
    found = listing(tmp_path, "Train/a/1.png", "Train/b/1.png", "valid/b/2.png", "test/3.png")
    assert sorted(zip(*found, strict=True)) == [
        ("", "test"),
        ("a", "train"),
        ("b", "train"),
        ("b", "val"),
    ]


def test_tiny_imagenets_layout(tmp_path):
    (tmp_path / "val").mkdir()
    (tmp_path / "val" / "val_annotations.txt").write_text("val_0.JPEG\tn02\t0\t0\t9\t9\n")
    files = ["train/n01/images/a.JPEG", "train/n02/images/b.JPEG", "val/images/val_0.JPEG"]
    assert listing(tmp_path, *files)[0] == ["n01", "n02", "n02"]


def test_ilsvrcs_layout_from_kaggle(tmp_path):
    (tmp_path / "LOC_val_solution.csv").write_text("ImageId,PredictionString\nv_1,n02 1 2 3 4\n")
    files = [f"ILSVRC/Data/CLS-LOC/{name}.JPEG" for name in ("train/n01/a", "val/v_1")]
    assert listing(tmp_path, *files) == (["n01", "n02"], ["train", "val"])


def test_ilsvrcs_layout_with_its_development_kit(tmp_path):
    (kit := tmp_path / "devkit" / "data").mkdir(parents=True)
    synsets = np.array([(1, "n07"), (2, "n01")], [("ILSVRC2010_ID", object), ("WNID", object)])
    scipy.io.savemat(kit / "meta.mat", {"synsets": synsets})
    (kit / "ILSVRC2010_validation_ground_truth.txt").write_text("2\n1\n")
    files = ["train/n01/a.JPEG", *(f"val/ILSVRC2010_val_0000000{n}.JPEG" for n in (1, 2))]
    assert listing(tmp_path, *files)[0] == ["n01", "n01", "n07"]


@pytest.mark.parametrize("name", ["dim.png", "dim.tif", "dim.pgm"])
def test_a_dim_picture_in_16_bits_stays_dim(name, tmp_path):
    Image.fromarray((PIXELS // 3).astype(np.int32 if "pgm" in name else np.uint16) * 257).save(
        tmp_path / name
    )
    np.testing.assert_array_equal(open_image(tmp_path / name, "L"), PIXELS // 3)


@pytest.mark.parametrize(("orientation", "angle"), [(3, 180), (6, 90), (8, 270)])
def test_a_raw_tiff_is_turned_upright(orientation, angle, tmp_path):
    (exif := Image.Exif())[0x0112] = orientation
    PICTURE.rotate(angle, expand=True).save(tmp_path / "turned.tif", exif=exif)
    np.testing.assert_array_equal(open_image(tmp_path / "turned.tif", "L"), PIXELS)
