"""Fast classification with very many classes, at a stated agreement with exact scoring."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .format.legacy import moved as _moved
from .runtime import services as _services

if TYPE_CHECKING:
    from .classifiers.bounds import error_bounds as error_bounds
    from .classifiers.centroid import CentroidClassifier as CentroidClassifier
    from .classifiers.codes.attributes import AttributeClassifier as AttributeClassifier
    from .classifiers.codes.output_code import OutputCodeClassifier as OutputCodeClassifier
    from .classifiers.discriminant import DiscriminantClassifier as DiscriminantClassifier
    from .classifiers.one_vs_all import OneVsAllClassifier as OneVsAllClassifier
    from .classifiers.one_vs_one import OneVsOneClassifier as OneVsOneClassifier
    from .classifiers.score_decomposition import (
        ScoreDecompositionClassifier as ScoreDecompositionClassifier,
    )
    from .classifiers.selective import SelectiveClassifier as SelectiveClassifier
    from .classifiers.trees.label_tree import LabelTreeClassifier as LabelTreeClassifier
    from .evaluation.evaluate import evaluate as evaluate
    from .export.onnx import export_onnx as export_onnx
    from .format.file import load as load
    from .format.file import save as save
    from .format.foreign.heads import load_head as load_head
    from .heads.compressed import CompressedHead as CompressedHead
    from .heads.guard import Guard as Guard
    from .heads.linear import LinearHead as LinearHead
    from .model.answers import Answers as Answers
    from .model.model import Model as Model
    from .screens.eigenproblem import decompose as decompose
    from .tuning.compress import compress as compress

__version__ = "0.2.0"

_moved.install()

# Importing scikit-learn takes over a second, so each name is imported when first used.
_MODULES = {
    "Answers": "model.answers",
    "AttributeClassifier": "classifiers.codes.attributes",
    "CentroidClassifier": "classifiers.centroid",
    "CompressedHead": "heads.compressed",
    "DiscriminantClassifier": "classifiers.discriminant",
    "Guard": "heads.guard",
    "LabelTreeClassifier": "classifiers.trees.label_tree",
    "LinearHead": "heads.linear",
    "Model": "model.model",
    "OneVsAllClassifier": "classifiers.one_vs_all",
    "OneVsOneClassifier": "classifiers.one_vs_one",
    "OutputCodeClassifier": "classifiers.codes.output_code",
    "ScoreDecompositionClassifier": "classifiers.score_decomposition",
    "SelectiveClassifier": "classifiers.selective",
    "evaluate": "evaluation.evaluate",
    "compress": "tuning.compress",
    "decompose": "screens.eigenproblem",
    "error_bounds": "classifiers.bounds",
    "export_onnx": "export.onnx",
    "load": "format.file",
    "load_head": "format.foreign.heads",
    "save": "format.file",
}
__all__ = sorted(_MODULES)


def _lazy(module: str, name: str) -> Any:
    return lambda *arguments: getattr(import_module(f".{module}", __name__), name)(*arguments)


_services.compress_again = _lazy("tuning.compress", "compress_again")
_services.proved_index = _lazy("tuning.compress", "proved_index")
_services.reduce = _lazy("format.pickles", "reduce")
_services.upgrade = _lazy("format.legacy.pickles", "upgrade")
_services.upgrade_estimator = _lazy("format.legacy.estimators", "upgrade_estimator")


def __getattr__(name: str) -> Any:
    if name in ("serve", "text", "vision"):
        return import_module(f".{name}", __name__)
    if name not in _MODULES:
        raise AttributeError(f"module 'manyclass' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
