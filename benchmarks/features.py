"""Compute the arrays behind each workload from fonts, public data and pretrained models."""

import json
import re
import sysconfig
from pathlib import Path

import numpy as np
from matplotlib.ft2font import FT2Font

from manyclass.cli.glyphs import direction_features, draw_glyphs, jitter
from manyclass.vision import BackboneEncoder, SiftLlcEncoder

from . import pictures

FONTS = Path("/usr/share/fonts")
FORTUNES = Path("/usr/share/games/fortunes")
# File name and face: face 2 of a Noto collection is simplified Chinese.
TRAINING_FACES = [
    ("NotoSansCJK-Regular.ttc", 2),
    ("NotoSerifCJK-Regular.ttc", 2),
    ("ukai.ttc", 0),
    ("uming.ttc", 0),
    ("wqy-microhei.ttc", 0),
    ("TW-Sung-98_1.ttf", 0),
]
HELD_OUT_FACES = [("LXGWWenKai-Regular.ttf", 0), ("wqy-zenhei.ttc", 0), ("HanaMinA.ttf", 0)]
CALIBRATION_ROWS = 20_000
TEST_ROWS = 10_000
DRIFTED_ROWS = 5_000
WINDOW = 256
WORDNET = Path("/usr/share/wordnet/data.noun")


def hanzi(data):
    """The 6,763 characters of GB2312, drawn from six faces to train and three others to test."""
    codes = (bytes([row, cell]) for row in range(0xB0, 0xF8) for cell in range(0xA1, 0xFF))
    characters = [c for code in codes if len(c := code.decode("gb2312", "ignore")) == 1]
    rng = np.random.default_rng(0)
    X_train, y_train = _draw_faces(TRAINING_FACES, characters, 3, rng)
    X, y = _draw_faces(HELD_OUT_FACES, characters, 1, rng)
    calibrate, test = np.array_split(rng.permutation(len(y)), 2)
    return {
        "X_train": X_train,
        "y_train": y_train,
        "calibration": X[calibrate],
        "y_calibration": y[calibrate],
        "test": X[test],
        "y_test": y[test],
    }


def _draw_faces(faces, characters, copies, rng):
    rows, labels = [], []
    for name, face in faces:
        path = next(FONTS.rglob(name), None)
        if path is None:
            raise SystemExit(f"{name} is not under {FONTS}; docs/benchmarks.md lists the fonts.")
        covered = FT2Font(str(path)).get_charmap()
        glyphs = draw_glyphs(path, [c for c in characters if ord(c) in covered], face)
        for _ in range(copies):
            rows.append(direction_features([jitter(glyph, rng) for glyph in glyphs.values()]))
            labels += glyphs
    return np.concatenate(rows), np.array(labels)


def drifted_texts(data):
    """Text unlike English Wikipedia: Debian's sayings, Python's source, queries and rare names."""

    def sayings(*paths):
        lines = [saying for path in paths for saying in path.read_text("utf-8").split("\n%\n")]
        np.random.default_rng(0).shuffle(lines)
        return " ".join(re.sub(r"\x1b\[[\d;]*m", "", " ".join(lines)).split())

    queries = [text for text, _ in _clinc150(data)["test"]]
    np.random.default_rng(0).shuffle(queries)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))[:60]
    return {
        "Russian": sayings(*sorted((FORTUNES / "ru").glob("*.u8"))),
        "Chinese": sayings(FORTUNES / "chinese"),
        "German": sayings(*sorted((FORTUNES / "de").glob("*.u8"))),
        "Python": "".join(path.read_text("utf-8")[2000:6000] for path in modules),
        "queries": "\n".join(queries),
        "copied names": copied_names(),
    }


def copied_names():
    """Lines that list six of WordNet's nouns and then repeat them, as a model quotes a document."""
    lines = WORDNET.read_text("latin-1").splitlines()
    nouns = [line.split()[4].replace("_", " ") for line in lines if line[0] != " "]
    lists = map(", ".join, np.random.default_rng(0).choice(nouns, (2000, 6)))
    return "\n".join(f"{names}. Again: {names}." for names in lists)


def _drifted(states, data, n_rows):
    return {f"drifted {name}": states(text, n_rows) for name, text in drifted_texts(data).items()}


def gpt2(data, name="openai-community/gpt2"):
    """A language model's head, and its last hidden states on Wikipedia and on other text."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()

    @torch.inference_mode()
    def states(text, n_rows):
        tokens = torch.tensor(tokenizer(text[: 10 * n_rows], verbose=False)["input_ids"][:n_rows])
        windows = tokens.split(WINDOW)
        return torch.cat([model.base_model(window[None])[0][0] for window in windows]).numpy()

    return {
        "weights": model.lm_head.weight.detach().numpy(),
        "calibration": states(wikitext(data, "valid"), CALIBRATION_ROWS),
        "test": states(wikitext(data, "test"), TEST_ROWS),
    } | _drifted(states, data, DRIFTED_ROWS)


def smollm2(data):
    return gpt2(data, "HuggingFaceTB/SmolLM2-135M-Instruct")


def xlmr(data):
    """XLM-R's decoder, and its inputs at masked positions."""
    import torch
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("FacebookAI/xlm-roberta-base")
    model = AutoModelForMaskedLM.from_pretrained("FacebookAI/xlm-roberta-base").eval()
    head = model.lm_head
    rng = np.random.default_rng(0)

    @torch.inference_mode()
    def states(text, n_rows):
        text = text[: 60 * n_rows]
        tokens = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        n_masked = round(0.15 * WINDOW)
        rows = []
        for start in range(0, -(-n_rows // n_masked) * WINDOW, WINDOW):
            window = tokens[start : start + WINDOW]
            window = torch.tensor([tokenizer.bos_token_id, *window, tokenizer.eos_token_id])
            masked = 1 + rng.choice(WINDOW, n_masked, replace=False)
            window[masked] = tokenizer.mask_token_id
            hidden = model.roberta(window[None])[0][0, masked]
            rows.append(head.layer_norm(torch.nn.functional.gelu(head.dense(hidden))))
        return torch.cat(rows)[:n_rows].numpy()

    return {
        "weights": head.decoder.weight.detach().numpy(),
        "bias": head.decoder.bias.detach().numpy(),
        "calibration": states(wikitext(data, "valid"), CALIBRATION_ROWS),
        "test": states(wikitext(data, "test"), TEST_ROWS // 2),
    } | _drifted(states, data, DRIFTED_ROWS // 2)


def resnet50(data):
    """ResNet-50's last layer, and its pooled features of the Caltech-101 photos."""
    import torch
    from transformers import AutoModelForImageClassification
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    prepare = AutoImageProcessor.from_pretrained("microsoft/resnet-50")
    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    photos, rows = [photo for images, _ in pictures.caltech(data) for photo in images], []
    with torch.inference_mode():
        for photo in photos:
            pixels = prepare(photo.convert("RGB"), return_tensors="pt")
            rows.append(model.resnet(**pixels).pooler_output.flatten().numpy())
    calibration, test = np.array_split(np.random.default_rng(0).permutation(np.stack(rows)), 2)
    layer = model.classifier[-1]
    return {
        "weights": layer.weight.detach().numpy(),
        "bias": layer.bias.detach().numpy(),
        "calibration": calibration,
        "test": test,
    }


def omniglot(data):
    """The paper's 50,000 SIFT-LLC features of 1,623 handwritten characters."""
    return _encoded(SiftLlcEncoder(n_jobs=-1), pictures.omniglot(data))


def caltech(data):
    return _encoded(SiftLlcEncoder(pyramid=(1, 2, 4), n_jobs=-1), pictures.caltech(data))


def caltech_backbone(data):
    return _encoded(BackboneEncoder(n_jobs=-1), pictures.caltech(data))


def _encoded(encoder, parts):
    (train, y_train), (calibration, y_calibration), (test, y_test) = parts
    arrays = {"X_train": encoder.fit_transform(train), "y_train": y_train}
    arrays |= {"test": encoder.transform(test), "y_test": y_test}
    if not calibration:  # agreement reads no labels, so where no images are spare these rows serve
        return arrays | {"calibration": arrays["test"]}
    return arrays | {"calibration": encoder.transform(calibration), "y_calibration": y_calibration}


def clinc150(data):
    """Logistic regression on TF-IDF of 150 intents, with out-of-scope queries to reject."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    parts = {name: tuple(zip(*pairs, strict=True)) for name, pairs in _clinc150(data).items()}
    words = TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit(parts["train"][0])
    X = {name: words.transform(texts) for name, (texts, _) in parts.items()}
    model = LogisticRegression(C=100, max_iter=200).fit(X["train"], parts["train"][1])
    return {
        "weights": model.coef_,
        "bias": model.intercept_,
        "classes": model.classes_,
        "X_train": X["train"],
        "y_train": np.array(parts["train"][1]),
        "calibration": X["val"],
        "test": X["test"],
        "y_test": np.array(parts["test"][1]),
        "out_of_scope": X["oos_test"],
    }


def wikitext(data, split):
    return (data / "wikitext-2" / f"{split}.txt").read_text(encoding="utf-8")


def _clinc150(data):
    return json.loads((data / "clinc150" / "data_full.json").read_text(encoding="utf-8"))
