import json

import numpy as np
import pytest
import torch
import transformers as hf
from drawings import drawing

import manyclass as mc
from manyclass.vision import BackboneEncoder

IMAGES = [drawing(shape, 0).convert("RGB") for shape in range(5)]


@pytest.mark.parametrize("kind", ["cnn", "vit"])
def test_features_are_what_the_models_own_classifier_reads(kind, tmp_path):
    if kind == "cnn":
        config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    else:
        config = hf.ViTConfig(
            hidden_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=8,
            image_size=32,
        )
    model = hf.AutoModelForImageClassification.from_config(config).eval()
    processor = hf.ViTImageProcessorPil(size={"height": 32, "width": 32})
    for part in (model, processor):
        part.save_pretrained(tmp_path / "backbone")
    seen = []
    model.classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1)))
    with torch.no_grad():
        model(**processor(IMAGES, return_tensors="pt"))

    mc.save(BackboneEncoder(tmp_path / "backbone", batch_size=2).fit(), tmp_path / "m")
    rows = mc.load(tmp_path / "m").transform(IMAGES)
    np.testing.assert_allclose(rows, torch.nn.functional.normalize(seen[0]), atol=1e-5)


def test_a_model_that_masks_at_random_sees_the_whole_picture(tmp_path):
    sizes = {"hidden_size": 24, "intermediate_size": 8, "image_size": 32, "patch_size": 8}
    hf.ViTMAEModel(
        hf.ViTMAEConfig(**sizes, num_hidden_layers=1, initializer_range=0.3)
    ).save_pretrained(tmp_path)
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    pictures = list(np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8))
    encoder = BackboneEncoder(str(tmp_path)).fit()
    np.testing.assert_allclose(encoder.transform(pictures), encoder.transform(pictures), atol=1e-5)
