"""The one way that kernels are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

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


class _QuickCache(FunctionCache):
    """numba's disk cache. Its own loads the whole compiler first, a third of a short run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit` with a disk cache and no GIL. Use as `@kernel` or `@kernel(fastmath=True)`."""

    def compile_lazily(function: Function) -> Function:
        njit: Any = numba.njit
        function.__dict__["is_kernel"] = True
        compiled = njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # numba found no folder that it can write its cache to
            compiled._cache = _QuickCache(function)
        return cast(Function, compiled)

    return compile_lazily if function is None else compile_lazily(function)
