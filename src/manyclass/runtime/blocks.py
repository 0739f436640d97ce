"""Work in blocks of bounded size."""

BLOCK_VALUES = 2**24


def slices(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def blocks(n_rows: int, row_values: int, block_values: int = BLOCK_VALUES) -> list[slice]:
    """Split rows of `row_values` numbers each into blocks of about `block_values` numbers."""
    return slices(n_rows, max(1, block_values // max(1, row_values)))
