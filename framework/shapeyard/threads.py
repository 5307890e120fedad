"""The environment variables that size the thread pools of BLAS and OpenMP when they load."""

import os

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def hold_libraries_to_one_thread() -> None:
    """For a process of our own, before it imports numpy. `jobs` then says how many threads run."""
    os.environ.update(dict.fromkeys(_VARIABLES, "1"))


def one_thread_by_environment() -> bool:
    return all(os.environ.get(name) == "1" for name in _VARIABLES)
