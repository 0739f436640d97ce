"""Small seeded image data sets."""

import numpy as np
from PIL import Image, ImageDraw


def drawing(shape, seed):
    """Class `shape` is a zigzag through its own points, drawn a little differently each time."""
    points = np.random.default_rng(shape).uniform(10, 70, (6, 2))
    points += np.random.default_rng([shape, seed]).normal(0, 1, (6, 2))
    image = Image.new("L", (80, 80), 255)
    ImageDraw.Draw(image).line(points.ravel().tolist(), fill=0, width=2)
    return image


def write_folder(root, classes, seeds):
    for shape, name in enumerate(classes):
        (root / name).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            drawing(shape, seed).save(root / name / f"{seed}.png")
