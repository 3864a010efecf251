"""Cutting rows into blocks, which bounds the memory that temporaries take."""


def blocks(count: int, size: int) -> list[slice]:
    """As scikit-learn's `gen_batches`, whose checks would slow one row's prediction by a third."""
    return [slice(start, start + size) for start in range(0, count, size)]
