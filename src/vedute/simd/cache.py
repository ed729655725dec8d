"""The cache that makes compiling a one-time cost, and loading a small one.

Numba's own cache serves stale code after a callee in another file changes, and raises where nothing is writable.
"""

import contextlib
import functools
import hashlib
import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llvmlite import binding as llvm
from numba.core import caching, codegen, compiler
from numba.core.environment import Environment, lookup_environment
from numba.core.runtime import _nrt_python

from vedute.writing import cache_folder

_HERE = Path(__file__)  # no kernel's code depends on it, or on what it imports
_PACKAGE = _HERE.parents[1]


@functools.cache
def _sources(path: Path) -> dict[str, bytes]:
    """The text of a module and of all the vedute modules that it imports, however indirectly."""
    sources = {str(path): (text := path.read_bytes())}
    for name in re.findall(rb"\nfrom vedute\.([\w.]+) import", b"\n" + text):
        if (file := _PACKAGE / f"{name.decode().replace('.', '/')}.py") != _HERE and file.is_file():
            sources |= _sources(file)
    return sources


@functools.cache
def _fingerprint(path: str) -> str:
    return hashlib.sha256(b"".join(text for _, text in sorted(_sources(Path(path)).items()))).hexdigest()[:16]


@functools.cache
def _link_runtime() -> None:
    """Numba would also compile the rest of its runtime, of which each cached kernel has a copy."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Locator(caching._CacheLocator):
    def __init__(self, function: Any, path: str) -> None:
        self._py_file = path
        self._line = function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Any, path: str) -> "_Locator":
        return cls(function, path)

    def get_cache_path(self) -> str:
        return str(Path(cache_folder(), "kernels", self.get_source_stamp()))

    def get_source_stamp(self) -> str:
        return _fingerprint(self._py_file)

    def get_disambiguator(self) -> str:
        return str(self._line)


class _MachineCode(codegen.JITCodeLibrary):
    """A cached kernel. Its bitcode takes longer to read than its code, and serves only to compile another kernel."""

    def __init__(self, target: Any, name: str, code: bytes, bitcode: bytes) -> None:
        super().__init__(target, name)
        self._bitcode = bitcode
        self.enable_object_caching()
        self._set_compiled_object(code)
        self._finalize_final_module()

    def get_pointer_to_function(self, name: str) -> int:
        return self._codegen._engine.get_function_address(name)

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            self._shared_module: Any = llvm.parse_bitcode(self._bitcode)
        return self._shared_module


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)

    def rebuild(self, context: Any, payload: Any) -> Any:
        (name, _, parts), described, environment, signature, *_, inlined = payload
        library = _MachineCode(context.codegen(), name, *parts)
        for each in inlined:
            library.codegen.set_env(each.env_name, each)
        return compiler.compile_result(
            target_context=context,
            typing_context=context.typing_context,
            library=library,
            environment=environment,
            entry_point=context.get_executable(library, described, environment),
            fndesc=described,
            signature=signature,
            objectmode=False,
            lifted=(),
            referenced_envs=inlined,
        )


def _environment(module: str, constants: list[Any], name: str) -> Environment:
    """Numba would import the module of each function of its own that a kernel inlines, for globals that none reads."""
    if (found := lookup_environment(name)) is None:
        found = Environment._memo[name] = Environment({"__name__": module})
        found.consts[:], found.env_name = constants, name
    return found


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _environment if name == "_rebuild_env" else super().find_class(module, name)


class _Index(caching.IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        # Numba numbers a function's variants as it meets them, so two processes could each take the other's file.
        name = f"{self._index_name}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc"
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})

    def _load_data(self, name: str) -> Any:
        with Path(self._data_path(name)).open("rb") as file:
            return _Unpickler(file).load()


class KernelCache(caching.FunctionCache):
    _impl_class = _Files

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Index(self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that compiling needs, SciPy included, which is half of a short command's time.
        _link_runtime()
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    @contextlib.contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        # A cache that cannot be read or written only costs the time to compile again.
        with contextlib.suppress(OSError):
            yield
