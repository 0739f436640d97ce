"""Every method by the name that the command line gives it. Reading the table imports nothing."""

from importlib import import_module
from typing import Any

VERIFIED = 5  # the paper's k

METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "decomposition": ("ScoreDecompositionClassifier", {}),
    "lda": ("DiscriminantClassifier", {"loss": "lda"}),
    "softmax": ("DiscriminantClassifier", {"loss": "softmax"}),
    "crammer-singer": ("DiscriminantClassifier", {"loss": "crammer_singer"}),
    "ova": ("OneVsAllClassifier", {"loss": "squared_hinge"}),
    "ova-hinge": ("OneVsAllClassifier", {"loss": "hinge"}),
    "ova-logistic": ("OneVsAllClassifier", {"loss": "logistic"}),
    "ova-squared": ("OneVsAllClassifier", {"loss": "squared"}),
    "ova-pruned": ("OneVsAllClassifier", {"prune": "auto"}),
    "ovo-vote": ("OneVsOneClassifier", {"decision": "vote"}),
    "ovo-dag": ("OneVsOneClassifier", {"decision": "dag"}),
    "tree-spectral": ("LabelTreeClassifier", {"method": "spectral"}),
    "tree-embedding": ("LabelTreeClassifier", {"method": "embedding"}),
    "tree-fast-balanced": ("LabelTreeClassifier", {"method": "fast_balanced"}),
    "tree-probabilistic": ("LabelTreeClassifier", {"method": "probabilistic"}),
    "tree-relaxed": ("LabelTreeClassifier", {"method": "relaxed"}),
    "tree-binary": ("LabelTreeClassifier", {"branching": 2}),
    "tree-beam": ("LabelTreeClassifier", {"beam": 4}),
    "code-dense": ("OutputCodeClassifier", {"code": "dense"}),
    "code-sparse": ("OutputCodeClassifier", {"code": "sparse"}),
    "code-hadamard": ("OutputCodeClassifier", {"code": "hadamard"}),
    "code-spectral": ("OutputCodeClassifier", {"code": "spectral"}),
    "code-learned-sparse": ("OutputCodeClassifier", {"code": "learned_sparse"}),
    "attributes": ("AttributeClassifier", {}),
}
_LOGISTIC = ("softmax", "ova-logistic", "tree-probabilistic", "attributes")


def method_named(name: str) -> str:
    if (method := name.strip().lower().replace("_", "-")) not in METHODS:
        raise ValueError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    return method


def make(method: str, X: Any, C: float | None = None, **parameters: Any) -> Any:
    """Return the method's estimator for these rows."""
    kind, preset = METHODS[method]
    if method != "decomposition":
        parameters["C"] = usual_cost(X) * (10 if method in _LOGISTIC else 1) if C is None else C
    elif C is not None:
        from .score_decomposition import default_estimator

        parameters["estimator"] = default_estimator(X, C)
    return getattr(import_module("manyclass"), kind)(**preset, **parameters)


def usual_cost(X: Any) -> float:
    """C = 10 suits rows that lie about a unit from their mean; this is its equal for X."""
    import numpy as np

    from ..runtime.moments import Moments
    from .base import require_room_to_train

    require_room_to_train(X)
    sample = X[np.arange(0, X.shape[0], -(-X.shape[0] // 1000))]
    return float(f"{10 / (Moments.of(sample).variance.sum() or 1.0):.2g}")


def within_budget(method: str, n_classes: int, budget: int) -> dict[str, Any]:
    """Return parameters that spend about this many dot products a row, if the method has any."""
    from .trees.label_tree import tree_shape

    if method == "decomposition":
        return {"rank": budget - VERIFIED, "shortlist": VERIFIED}
    if method.startswith("code-"):
        return {"n_bits": budget - VERIFIED, "shortlist": VERIFIED}
    if method == "attributes":
        return {"n_attributes": budget}
    if method == "tree-binary":
        return {"beam": max(1, budget // (n_classes - 1).bit_length())}
    if not method.startswith("tree-"):
        return {}
    shapes = [tree_shape(n_classes, None, depth) for depth in range(2, n_classes.bit_length() + 2)]
    m, n = next((shape for shape in shapes if shape[0] * shape[1] <= budget), shapes[-1])
    if method == "tree-embedding":
        return {"branching": m, "depth": n, "n_components": max(1, budget * 4 // 5)}
    return {"branching": m, "depth": n, "beam": max(1, (budget - m) // (m * (n - 1)))}
