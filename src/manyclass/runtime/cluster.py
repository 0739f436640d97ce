"""Hand rows to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .blocks import blocks
from .rows import Rows, is_sparse


@contextmanager
def on_cluster(address: str | None, X: Rows | None) -> Iterator[Any]:
    """Yield X as a Dask array under a client of that scheduler, or without an address as it is."""
    if address is None or X is None:
        yield X
        return
    try:
        import dask.array as da
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            "--scheduler needs Dask: install manyclass with its [dask] extra."
        ) from error

    row_values = X.nnz // X.shape[0] if is_sparse(X) else X.shape[1]
    sizes = tuple(rows.stop - rows.start for rows in blocks(X.shape[0], row_values, 2**22))
    with Client(address, timeout=10):
        yield da.from_array(X, chunks=(sizes, -1), asarray=False, name=False).persist()
