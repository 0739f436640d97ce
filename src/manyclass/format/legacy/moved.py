"""The modules that earlier releases' pickles name, and that are gone."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

# Each name leads to the module that has it now, with any new name after a colon; or, with no dot,
# to the tag of its stand-in.
MOVED: dict[str, dict[str, str]] = {
    # c72ab12
    "head": {"LinearHead": "heads.linear"},
    "decomposition": {},
    "decomposition.compress": {"compress": "tuning.compress"},
    "decomposition.compressed": {"CompressedHead": "heads.compressed"},
    "decomposition.eigenproblem": {
        "Decomposition": "screens.eigenproblem",
        "decompose": "screens.eigenproblem",
    },
    "decomposition.report": {"ClassMisses": "class_misses", "Report": "report"},
    "decomposition.screen": {name: name for name in ("Balancer", "Projector", "Screen")},
    "decomposition.search": {"Plan": "plan", "Search": "Search"},
    "decomposition.table": {"Table": "int8_table"},
    "evaluation.bounds": {"ErrorBounds": "error_bounds", "error_bounds": "classifiers.bounds"},
    "persistence": {},
    "persistence.file": {"load": "format.file", "save": "format.file"},
    "readers": {},
    "readers.heads": {"load_head": "format.foreign.heads"},
    # 47a800a
    "format.onnx": {"export_onnx": "export.onnx"},
    "heads.appendix": {"Appendix": "appendix"},
    "heads.edited": {"EditedWeights": "edited_weights", "_Shelf": "index.weights.edited"},
    "heads.narrow": {"HalfWeights": "half_weights", "Int8Weights": "int8_weights"},
    "heads.plan": {"Plan": "plan"},
    "heads.questions": {"LongList": "long_list", "Tail": "tail"},
    "heads.screen": {"Screen": "screen"},
    "heads.sparse": {"SparseWeights": "sparse_weights"},
    "heads.stages": {
        "Balancer": "balancer",
        "PackedTable": "packed_table",
        "Projector": "projector",
        "RankingScan": "ranking_scan",
        "Refine": "refine",
        "RoundedProjector": "int8_projector",
        "Route": "route",
        "Scan": "scan",
        "Table": "int8_table",
        "TableProjector": "table_projector",
    },
    "heads.usual": {"UsualRows": "usual_rows"},
    "heads.weights": {
        "DroppedWeights": "dropped_weights",
        "Float32Weights": "dense_weights",
        "Float64Weights": "dense_weights",
    },
    "text.ngrams": {"Ngrams": "ngrams", "Vocabulary": "vocabulary"},
    "text.sentences": {"SentenceModel": "sentence_model"},
    "tuning.request": {"Sample": "tuning.rows.sample"},
    # 4c5e634
    "integrations.decoding.seat": {"Seat": "integrations.decoding.attachment:Attachment"},
}


class MovedModules:
    """A finder and loader that is asked last. The base classes would double the import's time."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        package, _dot, inner = name.partition(".")
        if package == "manyclass" and inner in MOVED:
            return ModuleSpec(name, cast(Any, self), is_package=not MOVED[inner])
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name, home in MOVED[module.__name__.partition(".")[2]].items():
            home, _, new_name = home.partition(":")
            if "." in home:
                found = getattr(import_module(f"manyclass.{home}"), new_name or name)
            else:
                found = import_module(".pickles", __package__).stand_in(home)
            setattr(module, name, found)


def install() -> None:
    sys.meta_path.append(MovedModules())
