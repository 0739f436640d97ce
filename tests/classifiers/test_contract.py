from sklearn.utils.estimator_checks import parametrize_with_checks

import manyclass as mc

ESTIMATORS = [
    mc.DiscriminantClassifier("lda"),
    mc.OneVsAllClassifier("squared"),
    mc.ScoreDecompositionClassifier(),
    mc.ScoreDecompositionClassifier(rank=2, shortlist=4),
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_contract(estimator, check):
    check(estimator)
