"""Heads from real checkpoints against their own frameworks."""

import numpy as np
import torch
import transformers

import manyclass as mc

from .clock import print_header, print_row

CHECKPOINTS = {
    "openai-community/gpt2": transformers.AutoModelForCausalLM,
    "HuggingFaceTB/SmolLM2-135M-Instruct": transformers.AutoModelForCausalLM,
    "FacebookAI/xlm-roberta-base": transformers.AutoModelForMaskedLM,
    "google-bert/bert-base-uncased": transformers.AutoModelForMaskedLM,
    "microsoft/resnet-50": transformers.AutoModelForImageClassification,
    "google/vit-base-patch16-224": transformers.AutoModelForImageClassification,
    "timm/resnet18.a1_in1k": transformers.AutoModelForImageClassification,
}


@torch.no_grad()
def run(store, names):
    print_header("Checkpoint", "Head", "Largest difference", "First label")
    for name, kind in CHECKPOINTS.items():
        head = mc.load_head(name)
        try:
            model = kind.from_pretrained(name, dtype=torch.float32)
        except (ImportError, RuntimeError) as error:
            print_row(name, head, f"not compared: {type(error).__name__}", head.classes[0])
            continue
        layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
        last = model.get_output_embeddings() or layers[-1]
        X = torch.randn(64, last.in_features)
        difference = np.abs(head.decision_function(X.numpy()) - last(X).numpy()).max()
        print_row(name, head, f"{difference:.1e}", head.classes[0])
