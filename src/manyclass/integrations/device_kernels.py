"""A `FixedScreen` as three Triton kernels. Its `best` is their twin, and explains the tournament.

Sizes are compile-time constants, so that Triton knows how each row is aligned.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit(do_not_specialize=["n_rows"])
def project(
    X: tensor,
    weight: tensor,
    bias: tensor,
    work: tensor,
    n_rows: tensor,
    by_feature: tensor,
    projection: tensor,
    marks: tensor,
    alarm: tensor,
    host_alarm: tensor,
    CLASSES: constexpr,
    FEATURES: constexpr,
    RANK: constexpr,
    WIDTH: constexpr,
    WATCHED: constexpr,
    ROWS: constexpr,
    TILE: constexpr,
    STEP: constexpr,
    STAGES: constexpr,
) -> None:
    """Encode ROWS rows on TILE pseudo-classifiers. `by_feature` is mean, gain and mean class.

    That leaves most of a GPU idle, so further programs compare the marks of WATCHED classes each.
    """
    TILES: constexpr = RANK // TILE
    program, n_encoding = tl.program_id(0), tl.cdiv(n_rows, ROWS) * TILES
    if program < n_encoding:
        rows = program // TILES * ROWS + tl.arange(0, ROWS)[:, None]
        outputs, is_row = program % TILES * TILE + tl.arange(0, TILE)[None, :], rows < n_rows
        total = tl.zeros((ROWS, TILE), tl.float32)
        squares, levels = tl.zeros((ROWS, STEP), tl.float32), tl.zeros((ROWS, STEP), tl.float32)
        for start in tl.range(0, FEATURES, STEP, num_stages=STAGES):
            at = start + tl.arange(0, STEP)
            real = at < FEATURES
            x = tl.load(X + rows.to(tl.int64) * FEATURES + at, is_row & real, 0).to(tl.float32)
            levels += x * tl.load(by_feature + 2 * FEATURES + at, real, 0)
            x -= tl.load(by_feature + at, real, 0)
            x *= tl.load(by_feature + FEATURES + at, real, 0)
            squares += x * x
            weights = tl.load(projection + outputs * FEATURES + at[:, None], real[:, None], 0)
            total = tl.dot(tl.clamp(x, -6e4, 6e4).to(tl.float16), weights, total)
        size = tl.maximum(tl.sqrt(tl.sum(squares, 1, keep_dims=True) / FEATURES), 1e-30)
        size_at, level_at, n_done, codes, _ = _parts(work, rows, RANK, WIDTH)
        rounded = tl.clamp(tl.floor(total / size + 0.5), -127, 127)
        tl.store(codes + outputs, rounded.to(tl.int8), is_row)
        if program % TILES == 0:
            tl.store(size_at, size, is_row)
            tl.store(level_at, tl.sum(levels, 1, keep_dims=True), is_row)
            tl.store(n_done, 0, is_row)
    elif marks is not None:
        classes = (program - n_encoding) * WATCHED + tl.arange(0, WATCHED)
        if _has_changed(weight, bias, marks, classes, CLASSES, FEATURES):
            tl.store(alarm, 1)
            tl.store(host_alarm, 1)


@triton.jit(do_not_specialize=["n_rows"])
def scan(
    X: tensor,
    weight: tensor,
    bias: tensor,
    work: tensor,
    n_rows: tensor,
    logits: tensor,
    table: tensor,
    by_class: tensor,
    alarm: tensor,
    CLASSES: constexpr,
    FEATURES: constexpr,
    RANK: constexpr,
    WIDTH: constexpr,
    HEATS: constexpr,
    LANES: constexpr,
    POOLS: constexpr,
    ROWS: constexpr,
    TILE: constexpr,
    STEP: constexpr,
    STAGES: constexpr,
) -> None:
    """Run TILE heats for ROWS rows, and fill `logits`, if any, with the estimates.

    Once the weights have changed, their own scores stand in for the estimates. The host may be
    many calls ahead, or be replaying a graph, so that choice cannot be left to it.
    """
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    heats, is_row = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :], rows < n_rows
    ENTRIES: constexpr = (CLASSES + HEATS - 1) // HEATS * HEATS
    size, level, _, codes, keys = _parts(work, rows, RANK, WIDTH)
    size, level, at = tl.load(size, is_row, 0), tl.load(level, is_row, 0), tl.arange(0, STEP)
    best = tl.full((ROWS, TILE), float("-inf"), tl.float32)
    if alarm is not None and tl.load(alarm) != 0:
        for lane in tl.range(ENTRIES // HEATS, num_stages=1):
            classes = lane * HEATS + heats
            scores = _scores(X, weight, bias, rows, is_row, classes, CLASSES, FEATURES)
            _write(logits, scores, rows, is_row, classes, CLASSES)
            best = tl.maximum(best, _key(tl.maximum(scores - level, -1e30), lane, LANES))
    else:
        whole_rows = tl.load(codes + at, is_row, 0)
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
            _write(logits, estimates + level, rows, is_row, classes, CLASSES)
            best = tl.maximum(best, _key(estimates, lane, LANES))
    tl.store(keys + heats % POOLS * (HEATS // POOLS) + heats // POOLS, best, is_row)  # by pool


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
    WIDTH: constexpr,
    HEATS: constexpr,
    LANES: constexpr,
    POOLS: constexpr,
    QUOTA: constexpr,
    K: constexpr,
    EPSILON: constexpr,
    STEP: constexpr,
    STAGES: constexpr,
) -> None:
    """Score one pool's finalists for one row. The last pool to finish ranks them all.

    `out` takes the K best, or with no `indices` is the logits.
    """
    row, pool = tl.program_id(0).to(tl.int64), tl.program_id(1)
    _, level, n_done, _, keys = _parts(work, row, RANK, WIDTH)
    finalists = (keys + HEATS).to(tl.pointer_type(tl.int32))
    scores = keys + HEATS + POOLS * QUOTA
    own = _finalists(keys, pool, CLASSES, HEATS, LANES, POOLS, QUOTA)
    products = tl.zeros((QUOTA, STEP), tl.float32)
    for start in tl.range(0, FEATURES, STEP, num_stages=STAGES):
        at = start + tl.arange(0, STEP)[None, :]
        x = tl.load(X + row * FEATURES + at, at < FEATURES, 0).to(tl.float32)
        places = weight + own[:, None].to(tl.int64) * FEATURES + at
        products += tl.load(places, at < FEATURES, 0).to(tl.float32) * x
    own_scores = tl.sum(products, 1)
    if bias is not None:
        own_scores += tl.load(bias + own).to(tl.float32)
    tl.store(finalists + pool * QUOTA + tl.arange(0, QUOTA), own)
    tl.store(scores + pool * QUOTA + tl.arange(0, QUOTA), own_scores)
    tl.debug_barrier()  # every thread has written before the pool counts as done
    if tl.atomic_add(n_done, 1) == POOLS - 1:
        chosen = tl.load(finalists + tl.arange(0, POOLS * QUOTA), volatile=True)
        exact = tl.load(scores + tl.arange(0, POOLS * QUOTA), volatile=True)
        unranked, score = exact, 0.0
        for place in range(K):
            score = tl.max(unranked, 0)
            index = tl.min(tl.where(unranked < score, CLASSES - 1, chosen), 0)
            unranked = tl.where(chosen == index, float("-inf"), unranked)
            if indices is not None:
                tl.store(indices + row * K + place, index)
                tl.store(out + row * K + place, score)
        if indices is None:
            ceiling = score - tl.maximum(2 * EPSILON * tl.abs(score), 1e-7)  # lower once rounded
            logits = out + row * CLASSES
            _cap(logits, ceiling, tl.load(level), keys, CLASSES, HEATS, LANES, POOLS)
            tl.debug_barrier()
            tl.store(logits + chosen, exact)


@triton.jit
def _has_changed(
    weight: tensor,
    bias: tensor,
    marks: tensor,
    classes: tensor,
    CLASSES: constexpr,
    FEATURES: constexpr,
) -> tensor:
    """`marks` is each class's weight on the wrapped diagonal, and then the bias: see `Watch`."""
    real, diagonal = classes < CLASSES, classes.to(tl.int64) * FEATURES + classes % FEATURES
    differs = tl.load(weight + diagonal, real, 0) != tl.load(marks + classes, real, 0)
    if bias is not None:
        differs |= tl.load(bias + classes, real, 0) != tl.load(marks + CLASSES + classes, real, 0)
    return tl.max(differs.to(tl.int32)) > 0


@triton.jit
def _scores(
    X: tensor,
    weight: tensor,
    bias: tensor,
    rows: tensor,
    is_row: tensor,
    classes: tensor,
    CLASSES: constexpr,
    FEATURES: constexpr,
) -> tensor:
    real, scores = classes < CLASSES, tl.zeros((rows.numel, classes.numel), tl.float32)
    for start in tl.range(0, FEATURES, 16, num_stages=1):
        at = start + tl.arange(0, 16)
        x = tl.load(X + rows.to(tl.int64) * FEATURES + at, is_row & (at < FEATURES), 0)
        places = weight + classes.to(tl.int64) * FEATURES + at[:, None]
        weights = tl.load(places, real & (at[:, None] < FEATURES), 0)
        scores = tl.dot(x, weights, scores, input_precision="tf32x3")
    if bias is not None:
        scores += tl.load(bias + classes, real, 0).to(tl.float32)
    return tl.where(real, scores, float("-inf"))


@triton.jit
def _write(
    logits: tensor,
    values: tensor,
    rows: tensor,
    is_row: tensor,
    classes: tensor,
    CLASSES: constexpr,
) -> None:
    if logits is not None:
        places = logits + rows.to(tl.int64) * CLASSES + classes
        tl.store(places, values, is_row & (classes < CLASSES))


@triton.jit
def _key(estimates: tensor, lane: tensor, LANES: constexpr) -> tensor:
    """The lane goes in the lowest bits, so a heat's best key also names its winner."""
    return (estimates.to(tl.int32, bitcast=True) & -LANES | lane).to(tl.float32, bitcast=True)


@triton.jit
def _finalists(
    keys: tensor,
    pool: tensor,
    CLASSES: constexpr,
    HEATS: constexpr,
    LANES: constexpr,
    POOLS: constexpr,
    QUOTA: constexpr,
) -> tensor:
    seats = tl.arange(0, HEATS // POOLS)
    left, chosen = tl.load(keys + pool * seats.numel + seats), tl.zeros((QUOTA,), tl.int32)
    for place in tl.static_range(QUOTA):
        key = tl.max(left, 0)
        seat = tl.min(tl.where(left < key, seats.numel, seats), 0)
        left = tl.where(seats == seat, float("-inf"), left)
        winner = (key.to(tl.int32, bitcast=True) & (LANES - 1)) * HEATS + seat * POOLS + pool
        chosen = tl.where(tl.arange(0, QUOTA) == place, winner, chosen)
    return tl.minimum(chosen, CLASSES - 1)


@triton.jit
def _cap(
    logits: tensor,
    ceiling: tensor,
    level: tensor,
    keys: tensor,
    CLASSES: constexpr,
    HEATS: constexpr,
    LANES: constexpr,
    POOLS: constexpr,
) -> None:
    """Lower the estimates that are above the ceiling. The keys show the few heats that have any."""
    bar = ceiling - level - tl.abs(ceiling - level) * LANES * 2.0**-22  # for a key's lost bits
    places = tl.arange(0, 32)[:, None] * (HEATS // 32) + tl.arange(0, HEATS // 32)
    left = tl.where(tl.load(keys + places) > bar, places, HEATS)
    place = tl.min(left, 1)  # 32 heats a turn
    while tl.min(place) < HEATS:
        heat = place % (HEATS // POOLS) * POOLS + place // (HEATS // POOLS)
        members = tl.arange(0, LANES)[:, None] * HEATS + heat
        high = (place < HEATS) & (members < CLASSES)
        tl.store(logits + members, tl.minimum(tl.load(logits + members, high), ceiling), high)
        left = tl.where(left == place[:, None], HEATS, left)
        place = tl.min(left, 1)


@triton.jit
def _parts(work: tensor, rows: tensor, RANK: constexpr, WIDTH: constexpr) -> tuple[tensor, ...]:
    """Return where rows keep their size, mean class's score, count of pools done, codes and keys.

    The finalists and their scores follow the keys.
    """
    size = work + rows.to(tl.int64) * WIDTH
    n_done, codes = (size + 2).to(tl.pointer_type(tl.int32)), size + 16
    return size, size + 1, n_done, codes.to(tl.pointer_type(tl.int8)), codes + RANK // 4
