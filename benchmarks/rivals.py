"""Where our trees and codes depart from their authors' definitions: ours, and then theirs.

The rows are the first split of `paper`. Cells are test accuracy, with dot products a row.
"""

from functools import partial

import numpy as np
import scipy.sparse
from scipy.special import softmax

from manyclass.classifiers import catalogue
from manyclass.classifiers.learner import Learner
from manyclass.classifiers.trees import splits
from manyclass.classifiers.trees.grow import ByConfusion
from manyclass.classifiers.trees.label_tree import tree_shape
from manyclass.classifiers.trees.tree import edge_scores
from manyclass.evaluation.contenders import Rivals
from manyclass.runtime.labels import indices_among
from manyclass.solvers.data import Examples

from .clock import print_header, print_row
from .paper import parts_of

PARAMETERS = {"random_state": 0, "n_jobs": -1}


def run(store, names):
    print_header("Data", "Method", "Departure", "Ours", "The authors'")
    for name in names or ("backbone", "omniglot"):
        train, validation, test = parts_of(store, name, 0)
        head = catalogue.make("ova", train.X, **PARAMETERS).fit(train.X, train.y).head_
        rivals = Rivals(head, train, validation, PARAMETERS)
        make = partial(catalogue.make, X=train.X, **PARAMETERS)
        measure = partial(measured, rivals, test)

        model = make("tree-probabilistic", depth=2)
        ours, theirs = measure(model), with_leaf_distributions(model, rivals, test)
        print_row(name, "tree-probabilistic", "A leaf for each class", ours, theirs)

        n_bits = 4 * tree_shape(head.n_classes, None, 4)[0] - catalogue.VERIFIED
        sizes = {"tree-spectral": {"depth": 4}, "code-spectral": {"n_bits": n_bits}}
        ours = {method: measure(make(method, **size)) for method, size in sizes.items()}
        rivals.affinity = counted_mistakes(head, validation)
        for method, size in sizes.items():
            print_row(name, method, "Soft confusion", ours[method], measure(make(method, **size)))


def measured(rivals, test, model):
    return f"{rivals.fit(model).score(test.X, test.y):.1%} ({model.dot_products(test.X):.0f})"


def counted_mistakes(head, rows):
    pairs = [indices_among(head.classes, labels) for labels in (rows.y, head.predict(rows.X, -1))]
    counts = scipy.sparse.csr_array((1.0 * np.not_equal(*pairs), pairs), (head.n_classes,) * 2)
    return counts + counts.T


def with_leaf_distributions(model, rivals, test):
    """T(m, 2) with m leaves under each child. A row gets its leaf's likeliest label."""
    classes, learner = rivals.head.classes, Learner.of(model)
    y = indices_among(classes, rivals.both.y)
    examples = Examples(rivals.both.X, y, np.ones(len(y)), len(classes))
    branching = tree_shape(len(classes), None, 2)[0]
    divide = ByConfusion(rivals.affinity, branching, np.random.default_rng(0))

    def node(members):
        """Return each child's classes, its distribution over labels, and the test rows' ways."""
        own = examples.of_classes(members)
        split = splits.probabilistic(own, divide(members, 2)[0], learner, 2.0)
        flow = own.membership() @ softmax(edge_scores(split.scorers.scores(own.X)), axis=1)
        return split.members, flow.T, edge_scores(split.scorers.scores(test.X)).argmax(axis=1)

    children, _, ways = node(np.arange(len(classes)))
    answers = np.empty(len(ways), int)
    for child, members in enumerate(map(np.flatnonzero, children)):
        _, distributions, leaves = node(members)
        answers[ways == child] = members[distributions.argmax(axis=1)][leaves[ways == child]]
    return f"{np.mean(classes[answers] == test.y):.1%} ({2 * branching})"
