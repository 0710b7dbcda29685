"""The next workspace to try, in MiB, if there is one. With none set, the builder may use the whole GPU."""

# A build takes minutes, so the workspace moves in large steps.
_STEP = 4
_FIRST_LIMIT, _LEAST, _MOST = 2048, 32, 65536


def lowered(mib: int | None) -> int | None:
    lower = mib // _STEP if mib else _FIRST_LIMIT
    return lower if lower >= _LEAST else None


def raised(mib: int | None) -> int | None:
    return max(mib * _STEP, _LEAST) if mib and mib < _MOST else None
