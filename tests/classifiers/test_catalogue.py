import numpy as np
import pytest
from problems import blobs, documents

import manyclass as mc
from manyclass.classifiers import catalogue

DATA = {"dense": blobs(24, 32, 16), "sparse": documents(24, 400, 16)}


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("method", catalogue.METHODS)
def test_every_method_learns_and_predicts_the_same_after_loading(method, data, tmp_path):
    X, y = DATA[data]
    y = np.char.add("class ", y.astype(str))
    model = catalogue.make(method, X).fit(X[:288], y[:288])
    assert model.score(X[288:], y[288:]) > 0.7
    mc.save(model, tmp_path / "model")
    for before, after in zip(model.top_k(X), mc.load(tmp_path / "model").top_k(X), strict=True):
        np.testing.assert_array_equal(before, after)
    np.testing.assert_array_equal(model.top_k(X, 3)[0][:, 0], model.predict(X))


@pytest.mark.parametrize(
    "method", ["decomposition", "tree-spectral", "tree-binary", "code-dense", "attributes"]
)
def test_a_budget_is_mostly_spent_and_hardly_exceeded(method):
    X, y = blobs(100, 64, 8)
    model = catalogue.make(method, X).set_params(**catalogue.within_budget(method, 100, 30))
    assert 15 <= model.fit(X, y).dot_products(X) <= 33
