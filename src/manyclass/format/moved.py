"""Module paths of released versions, which their pickles and joblib files name."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

_STAND_INS = "format.old_pickles"  # for types whose fields have changed too

# Old module: {name: where it is now}.
MOVED: dict[str, dict[str, str]] = {
    "head": {"LinearHead": "heads.linear"},
    "decomposition": {},
    "decomposition.compress": {"compress": "tuning.compress"},
    "decomposition.compressed": {"CompressedHead": "heads.compressed"},
    "decomposition.eigenproblem": {
        "Decomposition": "screens.eigenproblem",
        "decompose": "screens.eigenproblem",
    },
    "decomposition.report": {"ClassMisses": "heads.report", "Report": "heads.report"},
    "decomposition.screen": {"Balancer": _STAND_INS, "Projector": _STAND_INS, "Screen": _STAND_INS},
    "decomposition.search": {"Plan": "heads.plan", "Search": _STAND_INS},
    "decomposition.table": {"Table": "heads.stages"},
    "evaluation.bounds": {
        "ErrorBounds": "classifiers.bounds",
        "error_bounds": "classifiers.bounds",
    },
    "persistence": {},
    "persistence.file": {"load": "format.file", "save": "format.file"},
    "readers": {},
    "readers.heads": {"load_head": "format.foreign.heads"},
    "text.ngrams": {"Ngrams": "format.legacy.text", "Vocabulary": "text.vocabulary"},
    "text.sentences": {"SentenceModel": "format.legacy.text"},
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
            setattr(module, name, getattr(import_module(f"manyclass.{home}"), name))


def install() -> None:
    sys.meta_path.append(MovedModules())
