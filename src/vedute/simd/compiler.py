"""The decorators that turn a function into machine code."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, config, event
from numba.core.registry import cpu_target
from numpy._core._multiarray_umath import __cpu_features__
from numpy.typing import NDArray

from vedute.simd.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _target() -> tuple[str, str]:
    """The CPU that kernels are compiled for, and its features in LLVM's words, such as "+avx2,-avx512f".

    LLVM does not look for Arm's dot product, and NumPy does. Numba settles its target on first use.
    """
    if __cpu_features__.get("ASIMDDP") and config.CPU_NAME is None and config.CPU_FEATURES is None:
        config.CPU_FEATURES = f"{codegen.get_host_cpu_features()},+dotprod".lstrip(",")
    return cpu_target.target_context.codegen().magic_tuple()[1:]


CPU, CPU_FEATURES = _target()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    compiled._compilation_chain_init_hook = lambda: None  # it looks for Numba's extensions in every installed package
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined, so naming a step costs nothing."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def read_only(array: Any) -> NDArray:
    """A view that is like a mapped shard's arrays, since a kernel would be compiled again for a writable one."""
    view = array.view()
    view.flags.writeable = False
    return view


@contextlib.contextmanager
def when_compiling(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` whenever a kernel is not in the cache."""

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            tell()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
