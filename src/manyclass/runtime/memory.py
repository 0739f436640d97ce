"""Refuse at once what cannot fit in memory."""

WORKING_BYTES = 2**29  # what the solvers' blocks may add to a job's own arrays


def require_memory(n_bytes: float, job: str, advice: str = "") -> None:
    import psutil  # which a server that only loads and predicts need not wait for

    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB of memory "
            f"is available. {advice}".strip()
        )
