"""A `FixedScreen` as three Triton kernels. Its `best` is their twin, and explains the tournament.

Sizes are compile-time constants, so that Triton knows how each row is aligned.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit(do_not_specialize=["n_rows"])
def project(
    X: tensor,
    by_feature: tensor,
    projection: tensor,
    work: tensor,
    n_rows: tensor,
    FEATURES: constexpr,
    RANK: constexpr,
    HEATS: constexpr,
    TILE: constexpr,
    STEP: constexpr,
) -> None:
    """Encode TILE rows on TILE pseudo-classifiers. `by_feature` is mean, gain and mean class."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    outputs, is_row = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :], rows < n_rows
    total = tl.zeros((TILE, TILE), tl.float32)
    squares, levels = tl.zeros((TILE, STEP), tl.float32), tl.zeros((TILE, STEP), tl.float32)
    for start in tl.range(0, FEATURES, STEP, num_stages=3):
        at = start + tl.arange(0, STEP)
        real = at < FEATURES
        x = tl.load(X + rows * FEATURES + at, is_row & real, 0).to(tl.float32)
        levels += x * tl.load(by_feature + 2 * FEATURES + at, real, 0)
        x = (x - tl.load(by_feature + at, real, 0)) * tl.load(by_feature + FEATURES + at, real, 0)
        squares += x * x
        weights = tl.load(projection + outputs * FEATURES + at[:, None], real[:, None], 0)
        total = tl.dot(tl.clamp(x, -6e4, 6e4).to(tl.float16), weights, total)
    size = tl.maximum(tl.sqrt(tl.sum(squares, 1, keep_dims=True) / FEATURES), 1e-30)
    _, codes, size_at, level_at = _parts(work, rows, RANK, HEATS)
    tl.store(codes + outputs, tl.clamp(tl.floor(total / size + 0.5), -127, 127).to(tl.int8), is_row)
    if tl.program_id(1) == 0:
        tl.store(size_at, size, is_row)
        tl.store(level_at, tl.sum(levels, 1, keep_dims=True), is_row)


@triton.jit(do_not_specialize=["n_rows"])
def scan(
    table: tensor,
    by_class: tensor,
    work: tensor,
    logits: tensor,
    n_rows: tensor,
    CLASSES: constexpr,
    RANK: constexpr,
    HEATS: constexpr,
    LANES: constexpr,
    ROWS: constexpr,
    TILE: constexpr,
    STEP: constexpr,
    STAGES: constexpr,
) -> None:
    """Run TILE heats for ROWS rows, and fill `logits`, if any, with the estimates.

    A heat's key is its best estimate, with the winner's lane in the lowest bits.
    """
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    heats, is_row = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :], rows < n_rows
    ENTRIES: constexpr = (CLASSES + HEATS - 1) // HEATS * HEATS
    keys, codes, size, level = _parts(work, rows, RANK, HEATS)
    size, level, at = tl.load(size, is_row, 0), tl.load(level, is_row, 0), tl.arange(0, STEP)
    whole_rows = tl.load(codes + at, is_row, 0)
    best = tl.full((ROWS, TILE), float("-inf"), tl.float32)
    for lane in tl.range(ENTRIES // HEATS, num_stages=STAGES, flatten=RANK > STEP):
        classes = lane * HEATS + heats
        entries = table + classes.to(tl.int64) * RANK + at[:, None]
        if RANK == STEP:
            sums = tl.dot(whole_rows, tl.load(entries))
        else:
            sums = tl.zeros((ROWS, TILE), tl.int32)
            for start in tl.range(0, RANK, STEP, num_stages=STAGES):
                part = tl.load(codes + start + at, is_row, 0)
                sums = tl.dot(part, tl.load(entries + start), sums, out_dtype=tl.int32)
        estimates = sums.to(tl.float32) * size * tl.load(by_class + classes)
        estimates += tl.load(by_class + ENTRIES + classes)
        if logits is not None:
            places = logits + rows.to(tl.int64) * CLASSES + classes
            tl.store(places, estimates + level, is_row & (classes < CLASSES))
        key = estimates.to(tl.int32, bitcast=True) & -LANES | lane
        best = tl.maximum(best, key.to(tl.float32, bitcast=True))
    tl.store(keys + heats, best, is_row)


@triton.jit
def verify(
    X: tensor,
    weight: tensor,
    bias: tensor,
    work: tensor,
    out: tensor,
    indices: tensor,
    CLASSES: constexpr,
    FEATURES: constexpr,
    RANK: constexpr,
    HEATS: constexpr,
    LANES: constexpr,
    POOLS: constexpr,
    QUOTA: constexpr,
    K: constexpr,
    EPSILON: constexpr,
    STEP: constexpr,
) -> None:
    """Score one row's finalists. `out` takes the K best, or with no `indices` is the logits."""
    row = tl.program_id(0).to(tl.int64)
    keys, _, _, level = _parts(work, row, RANK, HEATS)
    heats = tl.arange(0, HEATS // POOLS)[:, None] * POOLS + tl.arange(0, POOLS)
    left, chosen = tl.load(keys + heats), tl.zeros((QUOTA, POOLS), tl.int32)
    for place in range(QUOTA):
        key, heat, left = _take_best(left, heats)
        winner = (key.to(tl.int32, bitcast=True) & (LANES - 1)) * HEATS + heat
        chosen = tl.where(tl.arange(0, QUOTA)[:, None] == place, winner, chosen)
    chosen = tl.minimum(tl.reshape(chosen, QUOTA * POOLS), CLASSES - 1)

    products = tl.zeros((QUOTA * POOLS, STEP), tl.float32)
    for start in tl.range(0, FEATURES, STEP, num_stages=3):
        at = start + tl.arange(0, STEP)[None, :]
        x = tl.load(X + row * FEATURES + at, at < FEATURES, 0).to(tl.float32)
        places = weight + chosen[:, None].to(tl.int64) * FEATURES + at
        products += tl.load(places, at < FEATURES, 0).to(tl.float32) * x
    exact = tl.sum(products, 1)
    if bias is not None:
        exact += tl.load(bias + chosen).to(tl.float32)

    unranked, score = exact, 0.0
    for place in range(K):
        score = tl.max(unranked, 0)
        index = tl.min(tl.where(unranked < score, CLASSES - 1, chosen), 0)
        unranked = tl.where(chosen == index, float("-inf"), unranked)
        if indices is not None:
            tl.store(indices + row * K + place, index)
            tl.store(out + row * K + place, score)
    if indices is None:
        ceiling = score - tl.maximum(2 * EPSILON * tl.abs(score), 1e-7)  # lower even once rounded
        logits = out + row * CLASSES
        _cap(logits, ceiling, tl.load(level), tl.load(keys + heats), heats, CLASSES, LANES)
        tl.debug_barrier()
        tl.store(logits + chosen, exact)


@triton.jit
def _cap(
    logits: tensor,
    ceiling: tensor,
    level: tensor,
    keys: tensor,
    heats: tensor,
    CLASSES: constexpr,
    LANES: constexpr,
) -> None:
    """Lower the estimates that are above the ceiling. The keys show the few heats that have any."""
    bar = ceiling - level - tl.abs(ceiling - level) * LANES * 2.0**-22  # for a key's lost bits
    while tl.max(keys) > bar:
        key, heat, keys = _take_best(keys, heats)
        members = tl.arange(0, LANES)[:, None] * heats.numel + heat
        high = (key > bar) & (members < CLASSES)
        tl.store(logits + members, tl.minimum(tl.load(logits + members, high), ceiling), high)


@triton.jit
def _take_best(keys: tensor, heats: tensor) -> tuple[tensor, tensor, tensor]:
    """Return each pool's best key and its heat, and the keys without those."""
    key = tl.max(keys, 0)
    heat = tl.min(tl.where(keys < key, heats.numel, heats), 0)
    return key, heat, tl.where(heats == heat, float("-inf"), keys)


@triton.jit
def _parts(work: tensor, rows: tensor, RANK: constexpr, HEATS: constexpr) -> tuple[tensor, ...]:
    """Return where rows keep their keys, their codes, their size and the mean class's score."""
    keys = work + rows.to(tl.int64) * (HEATS + RANK // 4 + 16)
    size = keys + HEATS + RANK // 4
    return keys, (keys + HEATS).to(tl.pointer_type(tl.int8)), size, size + 1
