"""Find which of Python's own modules a description is about, from their docstrings."""

import importlib
import inspect

from sklearn.model_selection import train_test_split

from manyclass.text import TextClassifier

MODULES = """argparse ast asyncio calendar codecs collections csv datetime decimal difflib email
    fractions gzip heapq inspect io ipaddress json logging math os pathlib random re shutil socket
    sqlite3 statistics string subprocess tarfile tempfile threading time unittest zipfile"""

found = {}
for name in MODULES.split():
    for _, member in inspect.getmembers(importlib.import_module(name), callable):
        for part in [member, *filter(callable, getattr(member, "__dict__", {}).values())]:
            if isinstance(part.__doc__, str):
                found.setdefault(part.__doc__, name)
texts, unseen, labels, true = train_test_split([*found], [*found.values()], random_state=0)

model = TextClassifier().fit(texts, labels)
print(f"{len(texts):,} texts, accuracy {model.score(unseen, true):.1%}")
for question in ("the median of some data points", "extract a member from a tar archive"):
    best, probabilities = model.top_k([question], k=1, probabilities=True)
    print(f"{question} -> {best[0, 0]} ({probabilities[0, 0]:.0%})")
