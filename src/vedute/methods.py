"""Name tables: where users choose a method."""

import difflib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from vedute.errors import UsageError

Method = TypeVar("Method")

_CUSTOM = "custom-"


def is_users_own(name: object) -> bool:
    """Whether a name stands for a method that a user passed in, and that only this process knows."""
    return str(name).startswith(_CUSTOM)


def choose(kind: str, name: str, table: Mapping[str, Method]) -> Method:
    """Look a method up by name, or say which names there are."""
    if name in list(table):
        return table[name]
    if is_users_own(name):
        raise UsageError(f'the {kind} "{name}" is your own; pass it to vedute.mine or vedute.open from Python')
    close = "".join(f' (did you mean "{match}"?)' for match in difflib.get_close_matches(str(name), table, 1))
    raise UsageError(f'unknown {kind} "{name}"{close}; choose from {", ".join(table)}')


class Methods(Generic[Method], Mapping[str, Method]):
    """Built-in methods, given as "module:name" and imported when first used, and those that users pass in."""

    def __init__(self, kind: str, homes: Mapping[str, str]) -> None:
        self._kind = kind
        self._entries: dict[str, str | Method] = dict(homes)

    def __getitem__(self, name: str) -> Method:
        entry = choose(self._kind, name, self._entries)
        return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def name_of(self, method: str | Method) -> str:
        """Check a name, or enter a user's function or object under its own name."""
        if isinstance(method, str) or not callable(method):
            choose(self._kind, method, self._entries)  # type: ignore[arg-type]
            return str(method)
        name = _CUSTOM + "".join(filter(str.isalnum, getattr(method, "__name__", type(method).__name__)))
        self._entries[name] = method
        return name
