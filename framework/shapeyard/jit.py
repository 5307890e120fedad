"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit` with a disk cache and no GIL. Use as `@kernel` or `@kernel(fastmath=True)`."""

    def compile_lazily(function: Function) -> Function:
        njit: Any = numba.njit
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, njit(cache=True, **settings)(function))
        except RuntimeError:  # numba found no folder that it can write its cache to
            return cast(Function, njit(**settings)(function))

    return compile_lazily if function is None else compile_lazily(function)
