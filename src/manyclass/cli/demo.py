from typing import Any

from .printing import tell


def demo() -> None:
    """Learn thousands of Unicode symbols, and compare fast with exact scoring. Works offline."""
    from threadpoolctl import threadpool_limits

    from .. import _native
    from ..classifiers.score_decomposition import ScoreDecompositionClassifier
    from ..tuning.measure.timing import baseline, seconds_a_row
    from .symbols import symbols

    tell("Drawing symbols from Matplotlib's fonts...")
    X, y, X_test, y_test = symbols()
    tell(f"Training on {len(X):,} drawings...")
    fast = ScoreDecompositionClassifier(n_jobs=-1).fit(X, y).compressed_
    numpy_argmax = baseline(fast.head, sparse=False)

    def exact(rows: Any) -> Any:
        return fast.classes[numpy_argmax(rows)]

    print(f"{fast.n_classes:,} classes, tested on {len(X_test):,} drawings in an unseen face.")
    print(f"Plan: {fast.report.plan}. Kernels: {_native.kernels()}, one thread.\n")
    print(f"{'':12}{'accuracy':>10}{'agreement':>11}{'batch, a row':>15}{'one row':>12}")
    exact_labels, singles, seconds = exact(X_test), list(X_test[:500, None]), []
    for name, predict in (("exact NumPy", exact), ("manyclass", fast.predict)):
        labels = predict(X_test)
        with threadpool_limits(1):
            batch, one_row = (seconds_a_row(predict, rows, 0.5) for rows in ([X_test], singles))
        seconds.append((batch, one_row))
        shares = f"{(labels == y_test).mean():>10.2%}{(labels == exact_labels).mean():>11.2%}"
        print(f"{name:12}{shares}{batch * 1e6:>12.1f} us{one_row * 1e6:>9.1f} us")
    batch, one_row = (slow / quick for slow, quick in zip(*seconds, strict=True))
    print(f"{'speed-up':33}{batch:>14.1f}x{one_row:>11.1f}x")
