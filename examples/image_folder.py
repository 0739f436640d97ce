"""Train on a folder for each class, save the model, and label new pictures.

python examples/image_folder.py FOLDER [PICTURE ...]
"""

import sys
from pathlib import Path

from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import manyclass as mc
from manyclass.vision import SiftLlcEncoder

if len(sys.argv) < 2:
    sys.exit(__doc__)
folder, pictures = Path(sys.argv[1]), sys.argv[2:]
paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png"))
labels = [path.parent.relative_to(folder).as_posix() for path in paths]
train, test, y_train, y_test = train_test_split(paths, labels, random_state=0)

model = make_pipeline(SiftLlcEncoder(n_jobs=-1), mc.ScoreDecompositionClassifier(n_jobs=-1))
model.fit(train, y_train)
print(f"Accuracy: {model.score(test, y_test):.1%}")

mc.save(model, "pictures.safetensors")
for picture in pictures:
    print(picture, mc.load("pictures.safetensors").predict([picture])[0])
