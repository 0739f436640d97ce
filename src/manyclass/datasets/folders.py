"""A folder of images, whose paths give their classes."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..runtime.labels import text_labels
from .dataset import NO_LABEL, Dataset
from .images import SUFFIXES

_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_PARTS |= dict.fromkeys(("val", "valid", "validation"), "val")
_ILSVRC = Path("Data", "CLS-LOC")
# Listed so that they are named as unreadable, and not passed over like a README.
_OTHER_PICTURES = {".heic", ".heif", ".avif", ".jxl", ".jp2", ".svg", ".dng", ".psd"}


def read_folder(root: Path) -> Dataset:
    """A class is the path below the root, or below its train, val or test folder."""
    folders = _part_folders(root)
    paths: list[Path] = []
    labels: list[str] = []
    parts: list[str] = []
    for part, folder in (folders or {"": root}).items():
        files = list(_image_files(folder))
        named = _labels_of(files, folder)
        if part == "val" and not any(named):
            listed = _listed_labels(root, folder, files)
            named = [listed.get(file.stem, NO_LABEL) for file in files]
        paths, labels, parts = paths + files, labels + named, parts + [part] * len(files)
    if not paths:
        raise ValueError(f"{root} holds no images.")
    X = np.array(list(map(str, paths)), object)
    y = text_labels(labels) if any(labels) else None
    return Dataset(X, y, parts=np.array(parts) if folders else None, paths=X)


def _part_folders(root: Path) -> dict[str, Path]:
    """A class may be called train, so a split needs a second part, or classes of its own."""
    for base in (root, root / _ILSVRC, root / "ILSVRC" / _ILSVRC):
        children = _subfolders(base) if base.is_dir() else []
        found = {_PARTS[c.name.lower()]: c for c in children if c.name.lower() in _PARTS}
        nested = "train" in found and bool(_subfolders(found["train"]))
        if nested and (len(found) > 1 or len(children) == 1):
            return found
    return {}


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and _is_shown(path.name))


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _image_files(folder: Path) -> Iterator[Path]:
    """A file without an extension may be an image too. Links are followed, but not in a circle."""
    for place, subfolders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(place)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if _is_shown(name) and not here.resolve().is_relative_to((here / name).resolve())
        )
        for file in sorted(here / name for name in names if _is_shown(name)):
            if not file.suffix or file.suffix.lower() in SUFFIXES | _OTHER_PICTURES:
                yield file


def _raise(error: OSError) -> None:
    raise error


def _labels_of(files: list[Path], folder: Path) -> list[str]:
    places = [file.parent.relative_to(folder).parts for file in files]
    if all(place[-1] == "images" for place in places if place):  # as in Tiny ImageNet
        places = [place[:-1] for place in places]
    return ["/".join(place) for place in places]


def _listed_labels(root: Path, folder: Path, files: list[Path]) -> dict[str, str]:
    """ILSVRC's validation images lie in one folder. Each edition lists their labels its own way."""
    if (tiny := folder / "val_annotations.txt").is_file():
        rows = map(str.split, tiny.read_text(encoding="utf-8-sig").splitlines())
        return {Path(row[0]).stem: row[1] for row in rows if len(row) > 1}
    for place in (root, root.resolve().parent):
        if (kaggle := place / "LOC_val_solution.csv").is_file():
            lines = csv.reader(kaggle.read_text(encoding="utf-8-sig").splitlines())
            return {row[0]: row[1].partition(" ")[0] for row in lines if len(row) > 1}
    for truth in root.glob("*/data/ILSVRC*_validation_ground_truth.txt"):
        import scipy.io

        synsets = scipy.io.loadmat(truth.with_name("meta.mat"), squeeze_me=True)["synsets"]
        wordnet_ids = {str(synset[0]): str(synset["WNID"]) for synset in synsets}
        by_number = {n: wordnet_ids[i] for n, i in enumerate(truth.read_text().split(), 1)}
        numbers = {file.stem: file.stem.rpartition("_")[2] for file in files}
        return {stem: by_number.get(int(n), NO_LABEL) for stem, n in numbers.items() if n.isdigit()}
    return {}
