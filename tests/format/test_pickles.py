"""A pickle is the model file's records, so it names no private class."""

import copy
import io
import pickle

import numpy as np
import pytest
import released
import stored

import manyclass as mc
from manyclass import text, vision

PUBLIC = {*mc.__all__, *text.__all__, *vision.__all__, "Evaluation", "restore"}


def names_in(content):
    """What unpickling asks manyclass for."""
    asked = set()

    class Listening(pickle.Unpickler):
        def find_class(self, module, name):
            asked.update([name] * module.startswith("manyclass"))
            return super().find_class(module, name)

    Listening(io.BytesIO(content)).load()
    return asked


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_only_public_names_are_in_a_pickle():
    values = pickle.loads((released.FOLDERS[-1] / "values.pickle").read_bytes())
    values |= {path.stem: mc.load(path) for path in stored.FILES}
    for name, value in values.items():
        assert names_in(pickle.dumps(value)) <= PUBLIC, name


def test_an_estimators_edited_weights_are_pickled_once():
    X = np.random.default_rng(0).normal(size=(600, 200)).astype("f")
    model = mc.ScoreDecompositionClassifier().fit(X, np.arange(600) % 200).remove_classes([0])
    assert pickle.dumps(model).count(model.coef_[5].tobytes()) == 1


class Tagged(mc.LinearHead):
    pass


@pytest.mark.parametrize("kind", [mc.LinearHead, Tagged])
def test_a_head_keeps_its_class_and_what_a_user_put_on_it(kind):
    (head := kind(np.eye(3))).remark = {"by": "me"}
    for again in (pickle.loads(pickle.dumps(head)), copy.deepcopy(head)):
        assert (type(again), again.remark) == (kind, head.remark)
        assert again.predict(np.eye(3)).tolist() == [0, 1, 2]
