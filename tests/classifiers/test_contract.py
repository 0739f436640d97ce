from sklearn.utils.estimator_checks import parametrize_with_checks

import manyclass as mc

ESTIMATORS = [
    *map(mc.DiscriminantClassifier, ["softmax", "crammer_singer", "lda"]),
    *map(mc.OneVsAllClassifier, ["squared_hinge", "hinge", "logistic", "squared"]),
    mc.ScoreDecompositionClassifier(),
    mc.ScoreDecompositionClassifier(rank=2, shortlist=4),
    *map(mc.OneVsOneClassifier, ["vote", "dag"]),
    *map(
        mc.LabelTreeClassifier,
        ["spectral", "embedding", "fast_balanced", "probabilistic", "relaxed"],
    ),
    mc.LabelTreeClassifier(branching=2, beam=2),
    *map(mc.OutputCodeClassifier, ["dense", "sparse", "hadamard", "spectral", "learned_sparse"]),
    mc.OutputCodeClassifier(decoding="hamming", shortlist=2),
    mc.AttributeClassifier(),
    *map(mc.CentroidClassifier, ["cosine", "euclidean"]),
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_contract(estimator, check):
    check(estimator)
