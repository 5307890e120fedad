"""The one way that kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileNotice(event.Listener):
    """Says once why a first run is slow. A kernel loaded from the cache raises no such event."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and getattr(event.data["dispatcher"].py_func, "is_kernel", False):
            self.said = True
            logging.getLogger("shapeyard").warning("Compiling kernels; later runs will reuse them.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit` with a disk cache and no GIL. Use as `@kernel` or `@kernel(fastmath=True)`."""

    def compile_lazily(function: Function) -> Function:
        njit: Any = numba.njit
        function.__dict__["is_kernel"] = True
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, njit(cache=True, **settings)(function))
        except RuntimeError:  # numba found no folder that it can write its cache to
            return cast(Function, njit(**settings)(function))

    return compile_lazily if function is None else compile_lazily(function)
