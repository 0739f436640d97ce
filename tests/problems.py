"""Seeded problems that the tests share."""

import numpy as np
import scipy.sparse
from scipy.special import softmax

import manyclass as mc


def decaying(n_classes, n_features, n_rows, seed=0, decay=0.9):
    """A head and rows whose scores have a falling spectrum, as trained heads' do."""
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(n_features, n_features))).Q
    scales = decay ** np.arange(n_features) + 0.01
    weights = (rng.normal(size=(n_classes, n_features)) * scales) @ rotation + 0.3
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=n_features) / 4
    head = mc.LinearHead(weights.astype(np.float32), rng.normal(size=n_classes) / 4)
    return head, X.astype(np.float32)


def clustered(n_classes, n_features, n_rows, seed=0, noise=1.0):
    """A head whose classes come in families, and rows that each lie near a class."""
    rng = np.random.default_rng(seed)
    scales = 0.97 ** np.arange(n_features)
    families = rng.normal(size=(n_classes // 32, n_features))
    weights = families[rng.integers(len(families), size=n_classes)]
    weights = (weights + 0.4 * rng.normal(size=weights.shape)) * scales
    X = weights[rng.integers(n_classes, size=n_rows)]
    X = X + noise * 0.5 * rng.normal(size=X.shape)
    head = mc.LinearHead(weights.astype(np.float32), -np.vecdot(weights, weights) / 2)
    return head, X.astype(np.float32)


def long_tailed(n_classes, n_features, n_rows, seed=0):
    """A recommender's factors: a few items are far longer than the rest."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(n_classes, n_features)) * rng.lognormal(size=(n_classes, 1))
    X = rng.normal(size=(n_rows, n_features)) + 0.2
    return mc.LinearHead(weights.astype(np.float32), link=None), X.astype(np.float32)


def blobs(n_classes, n_features, per_class, seed=0, spread=2.0):
    rng = np.random.default_rng(seed)
    y = np.tile(np.arange(n_classes), per_class)
    centres = spread * rng.normal(size=(n_classes, n_features))
    return centres[y] + rng.normal(size=(len(y), n_features)), y


def documents(n_classes, n_words, per_class, seed=0, length=12):
    """Sparse rows of unit length: each class favours a few words."""
    rng = np.random.default_rng(seed)
    y = np.tile(np.arange(n_classes), per_class)
    topics = rng.integers(n_words, size=(n_classes, 8))
    own = np.take_along_axis(topics[y], rng.integers(8, size=(len(y), length // 2)), axis=1)
    words = np.hstack([own, rng.integers(n_words, size=own.shape)])
    entries = (np.ones(words.size), (np.arange(len(y)).repeat(words.shape[1]), words.ravel()))
    X = scipy.sparse.csr_array(entries, shape=(len(y), n_words))
    X = scipy.sparse.csr_matrix(X / np.sqrt(X.multiply(X).sum(axis=1))[:, None])
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def bags(n_classes, n_words, n_rows, seed=0, length=100, noise=1.5):
    """A head, long sparse rows and their labels, as on bags of visual words.

    A class's words lie about a point in 24 dimensions, and its weights are noisy.
    """
    rng = np.random.default_rng(seed)
    centres, words = rng.normal(size=(n_classes, 24)), rng.normal(size=(n_words, 24))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    liking = softmax(centres @ words.T, axis=1)
    y = rng.integers(n_classes, size=n_rows)
    X = scipy.sparse.csr_array(rng.multinomial(length, liking[y]).astype(np.float32) / length)
    weights = np.log(liking) + noise * rng.normal(size=liking.shape)
    return mc.LinearHead(weights.astype(np.float32)), X, y


def scores64(head, X):
    return X.astype(np.float64) @ head.weights.astype(np.float64).T + head.bias


def brute_top_k(head, X, k):
    return np.argsort(-scores64(head, X), axis=1, kind="stable")[:, :k]
