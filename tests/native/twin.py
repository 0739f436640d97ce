"""The native search in plain NumPy."""

import numpy as np

CHUNK, HALF_NORM, ROW_PEAK, GROUP_SUM, FINE_NORM = 128, 177, 64, 223, 32760


def project_fine(projector, X):
    """Return the outputs, and the norms of the balanced rows' rounding errors and of the rows."""
    values = balance(projector, X, X.shape[1] + -X.shape[1] % CHUNK)
    step = (
        np.linalg.norm(values.reshape(len(X), -1, CHUNK), axis=2).max(axis=1)[:, None] / FINE_NORM
    )
    rounded = (np.rint(values / step) * step)[:, : X.shape[1]]
    matrix = projector.codes.swapaxes(1, 2).reshape(len(projector.scale), -1)[:, : X.shape[1]]
    norms = (np.linalg.norm(v, axis=1) for v in (values[:, : X.shape[1]] - rounded, values))
    return rounded @ matrix.T * projector.scale, *norms


def project(projector, X):
    if hasattr(projector, "errors"):
        return project_fine(projector, X)[0]
    if hasattr(projector, "table"):
        rounded, _, spreads = encode_with(projector.balancer, projector.table.width, X)
        return scan(projector.table, rounded, spreads, 0)
    if hasattr(projector, "codes"):
        middle, step = projector.grids.astype(np.float64).T[:, :, None]
        real = np.arange(projector.codes.shape[1]) < projector.rank
        return X @ ((middle + step * projector.codes) * real) + projector.bias
    return X.astype(np.float64) @ projector.weights + projector.bias


def balance(balancer, X, width):
    values = (X.astype(np.float64) - balancer.mean) * balancer.gain
    return np.pad(values, [(0, 0), (0, width - X.shape[1])])


def sifted(screen, x, floor):
    """Return whether each entry passes each level of the sieve, (levels, entries), for one row."""
    sieve, encoder, n = screen.sieve, screen.scan.encoder, len(screen.order)
    u = project(encoder.projector, x[None])[0]
    picks = np.argsort(-abs(u))[: sieve.ends[-1]]
    differs = (class_weights(sieve.table)[:n, picks] > 0) != (u[picks] > 0)
    counts = differs.cumsum(axis=1)[:, sieve.ends - 1].T
    offset, norm = (
        np.maximum.reduceat(column[:n], range(0, n, 64)).repeat(64)[:n]
        for column in (sieve.table.offset, sieve.norms)
    )
    cosines = (floor - x @ screen.mean_class - offset) / norm / np.linalg.norm(u)
    bins = (128 * cosines + 1).clip(0, 129).astype(int)
    return (counts <= sieve.limits[:, bins.clip(max=128)]) & (bins < 129)


def half_norms(values):
    """Norms of features 0, 1 and of features 2, 3 of every four, in each chunk: (n, halves)."""
    padded = np.pad(values.astype(np.float64), [(0, 0), (0, -values.shape[1] % CHUNK)])
    squares = padded.reshape(len(values), -1, CHUNK // 4, 2, 2) ** 2
    return np.sqrt(squares.sum(axis=(2, 4))).reshape(len(values), -1)


def quantise(values):
    """Return the codes and each row's step."""
    step = np.maximum(half_norms(values).max(axis=1) / HALF_NORM, abs(values).max(1) / ROW_PEAK)
    return np.rint(values / step[:, None]), step


def encode(screen, X):
    """Return the rounded rows, their steps and their spreads."""
    return encode_with(screen.scan.encoder, screen.scan.table.width, X)


def encode_signs(encoder, X):
    """Return the rounded rows, each value's step and the rows' spreads."""
    values, n_signs = project(encoder.projector, X), encoder.n_signs
    turned, whole = np.split(values, [n_signs], axis=1)
    # A look-up adds eight nibbles in a byte: values 8 g to 8 g + 7 of every 32 in a chunk.
    groups = abs(turned).reshape(len(X), -1, 4, 4, 8).sum(axis=(2, 4))
    sign_step = np.maximum(groups.max(axis=(1, 2)) / GROUP_SUM, abs(turned).max(axis=1) / 126)
    step = quantise(whole)[1] if whole.size else 0 * sign_step
    rounding = np.linalg.norm(X * encoder.size_weights, axis=1)
    if hasattr(encoder.projector, "errors"):
        rounding += encoder.projector.errors[:2] @ np.array(project_fine(encoder.projector, X)[1:])
    steps = np.where(np.arange(values.shape[1]) < n_signs, sign_step[:, None], step[:, None])
    parts = [
        encode_with(encoder.projector, values.shape[1], X)[2],
        encoder.sign_step_weight * sign_step,
        encoder.step_weight * step,
        rounding,
    ]
    return np.rint(values / steps + encoder.dither) * steps, steps, np.linalg.norm(parts, axis=0)


def encode_with(encoder, width, X):
    values = project(encoder, X) if encoder.rank else balance(encoder, X, width)
    codes, step = quantise(values)
    rounded = codes * step[:, None]
    if encoder.rank:
        spreads = np.linalg.norm(values * getattr(encoder, "spread_weights", 0), axis=1)
        if hasattr(encoder, "table"):
            balanced = encode_with(encoder.balancer, encoder.table.width, X)[2]
            spreads = np.hypot(spreads, encoder.balanced_weight * balanced)
        return rounded, step, spreads
    errors = encoder.error_weight * np.linalg.norm(values - rounded, axis=1)
    return rounded, step, np.hypot(np.linalg.norm(values, axis=1), errors)


def class_weights(table):
    if table.bits > 1:
        return class_codes(table) * table.scale[:, None].astype(float)
    n_bytes, blocks = table.packed // 8, table.codes.reshape(len(table.codes), -1)
    signs = blocks[:, : 16 * n_bytes].reshape(-1, n_bytes, 16).swapaxes(1, 2).reshape(-1, n_bytes)
    whole = table.codes[:, n_bytes // 4 :].swapaxes(1, 2).reshape(len(signs), -1)
    j = np.arange(table.packed)
    return np.hstack(
        [((signs[:, j // 8] >> j % 8 & 1) - 0.5) * table.scale[:, None], whole - 128.0]
    )


def class_codes(table):
    entries = table.codes.transpose(0, 2, 1, 3).reshape(len(table.scale), -1).astype(int)
    packed, bits = table.packed, table.bits
    j = np.arange(packed)
    fields = entries[:, j // 4 * bits // 8 * 4 + j % 4] >> j // 4 * bits % 8 & 2**bits - 1
    return np.hstack([fields - (2**bits - 1) / 2, entries[:, packed * bits // 8 :] - 128])


def scan(table, rounded, spreads, margin):
    """Return every position's bound: (n, table size)."""
    products = rounded.astype(np.float64) @ class_weights(table).T
    return products + table.offset + margin * np.outer(spreads, table.spread)


def bounds(screen, X, rounded, spreads, margin):
    """Return the bounds in class order, as scores."""
    by_position = scan(screen.scan.table, rounded, spreads, margin)[:, : len(screen.order)]
    shift = X.astype(np.float64) @ screen.mean_class
    return by_position[:, np.argsort(screen.order)] + shift[:, None]


def best(scores, k):
    return np.argsort(-scores, axis=1, kind="stable")[:, :k]


def verify_shortlist(estimates, exact, shortlist, k):
    kept = np.full_like(exact, -np.inf)
    listed = best(estimates, max(shortlist, k))
    np.put_along_axis(kept, listed, np.take_along_axis(exact, listed, axis=1), axis=1)
    return best(kept, k)


def verify_near_leaders(estimates, exact, margin, limit, k):
    """Return the answers, and how many classes each row has near its top."""
    near = estimates >= np.sort(estimates)[:, -k, None] - margin
    np.put_along_axis(near, best(estimates, estimates.shape[1])[:, max(limit, k) :], False, axis=1)
    return best(np.where(near, exact, -np.inf), k), near.sum(axis=1)


def probabilities(link, best, all_scores):
    """Of the best classes, whose scores take their places among all."""
    np.put_along_axis(all_scores, *best, axis=1)
    return np.take_along_axis(link.of_all(all_scores), best[0], axis=1)


def with_likeliest(bounds, exact, n_verified):
    """Return the bounds, with exact scores in place of the highest."""
    likeliest, mixed = best(bounds, n_verified), bounds.copy()
    np.put_along_axis(mixed, likeliest, np.take_along_axis(exact, likeliest, axis=1), axis=1)
    return mixed
