"""Dropping the results that are out of date.

Each changed setting outdates the stages that depend on it. An earlier version's rules outdate what they got wrong:
false copies, false matches and pictures seen as blank.
"""

import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vedute.errors import UsageError, VeduteError
from vedute.ids import ContentId
from vedute.methods import Methods, bare_name, choose
from vedute.paths import as_path
from vedute.settings import BUILT_IN_MODEL, SETTINGS, Settings, Stage
from vedute.sources.kinds import source_at
from vedute.store import file_table, pair_table
from vedute.store.catalogue import AMONG, RULES_VERSION, listed
from vedute.store.channels import drop_channel
from vedute.store.embeddings import EMBEDDINGS, record_embeddings
from vedute.store.folder import Store
from vedute.store.text_table import TEXT

_TABLES = {name: setting.table for name, setting in SETTINGS.items() if setting.table}

_ALWAYS_SEEN_RIGHT = (".jpg", ".jpeg")  # they have 8 bits and no transparency


def with_method_names(options: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse unknown methods before any work is done, and give names to those that the user passes in as objects."""
    named = {option: value for option, value in options.items() if value is not None}
    for option in named.keys() & _TABLES:
        table, value = pkgutil.resolve_name(_TABLES[option]), named[option]
        if not isinstance(table, Methods):
            choose(option, value, table)
        elif option == "features" and isinstance(value, list | tuple):
            named[option] = tuple(map(table.name_of, value))
        else:
            named[option] = table.name_of(value)
    return named | ({"deep": _model_name(named["deep"])} if "deep" in named else {})


def supply_methods(settings: Settings, methods: Mapping[str, Any]) -> None:
    """Take a user's methods for a collection, and refuse any that it was not mined with."""
    for option, given in with_method_names(methods).items():
        used = settings.features if option == "features" else (getattr(settings, option),)
        for name in {given} - {*used} if isinstance(given, str) else {*given} - {*used}:
            if bare_name(name) not in used:
                known = [bare_name(other) for other in used]
                other = ", which had other code or values" if bare_name(name) in known else f", not {bare_name(name)}"
                raise UsageError(
                    f"the collection was mined with {option}={'+'.join(known)}{other}; "
                    "pass what it was mined with, or pass this to vedute.mine to redo what it affects"
                )
            pkgutil.resolve_name(_TABLES[option]).enter_bare(name)


def _model_name(deep: Any) -> str:
    """The setting for True, False, a name on Hugging Face or a folder."""
    if isinstance(deep, bool):
        return BUILT_IN_MODEL if deep else ""
    if not isinstance(deep, str | os.PathLike):
        raise UsageError(f"deep must be True, False, or a model's name or folder, not {deep!r}")
    folder = as_path(deep)
    is_name = isinstance(deep, str) and not deep.startswith((".", "~")) and not folder.is_absolute()
    return str(deep) if is_name and not (deep and folder.exists()) else str(folder.resolve())


def adopt(store: Store, settings: Settings) -> None:
    """Record the settings, and drop exactly what they would have made differently."""
    old = store.settings
    changed = {name for name, value in vars(settings).items() if value != getattr(old, name)}
    stages = {SETTINGS[name].redoes for name in changed}
    # The kinds of feature that stay are kept, unless the way of describing has changed too.
    describes_anew = any(SETTINGS[name].redoes is Stage.DESCRIBE for name in changed - {"features"})
    if describes_anew or set(settings.features) - set(old.features):
        _require_originals(store)
    with store.catalogue.writing():
        for kind in old.features:
            if describes_anew or kind not in settings.features:
                drop_channel(store, kind)
        if Stage.EMBED in stages:
            drop_channel(store, EMBEDDINGS)
            record_embeddings(store, None)
            store.state.model = None
        if Stage.TEXT in stages:
            drop_channel(store, TEXT)
            store.state.text_shard = None
        if stages & {Stage.DESCRIBE, Stage.INDEX}:
            store.state.index = None
        if stages & {Stage.DESCRIBE, Stage.VERIFY}:
            pair_table.drop_matching(store, file_table.contents(store))
        if stages & {Stage.DESCRIBE, Stage.INDEX, Stage.PREDICT}:
            pair_table.set_searched(store, file_table.contents(store), False)
        if settings.model and Path(settings.model).is_absolute():
            from vedute.features.deep import digest_of

            if digest_of(Path(settings.model)) not in (None, store.state.model):
                store.state.is_published = False  # the embedding stage does the rest
        store.remember(settings)


def _require_originals(store: Store) -> None:
    holders = {source_at(f.path).local_file: f.path for f in file_table.files(store) if f.content and not f.problem}
    missing = [path for holder, path in holders.items() if holder and not holder.exists()]
    if missing:
        raise VeduteError(
            f"these settings need every photo to be described again, and {len(missing):,} are out of reach, such as "
            f"{missing[0]}; plug their disk in, or mine their source once without changing settings if they are gone"
        )


def is_outdated(store: Store) -> bool:
    """Whether what readers see was worked out by earlier rules."""
    return store.state.summary is not None and store.state.edition is None


def write_off_outdated(store: Store) -> bool:
    """Drop those results, so that the next update works them out again. Says whether any photo must be read."""
    catalogue = store.catalogue
    if store.state.rules < RULES_VERSION:
        with catalogue.writing():
            catalogue.rows("DELETE FROM lookalikes")
            catalogue.rows("UPDATE contents SET is_compared = 0")
            catalogue.rows("UPDATE pairs SET is_tried = 0 WHERE (a, b) IN (SELECT a, b FROM edges)")
            catalogue.rows("DELETE FROM edges")
            right = {f.content for f in file_table.files(store) if f.path.lower().endswith(_ALWAYS_SEEN_RIGHT)}
            described = file_table.contents(store).values()
            right -= {c.content for c in described if _is_tiled(c.width, c.height, store.settings)}
            store.state.to_describe = sorted(c.content for c in described if not (c.is_raw or c.content in right))
            store.state.edition = None
            store.state.rules = RULES_VERSION
    waiting = set(store.state.to_describe)
    return bool(waiting) and _describe_again(store, waiting)


def _is_tiled(width: int, height: int, settings: Settings) -> bool:
    from vedute.features.tiles import MAX_ASPECT

    return max(width, height) > max(settings.max_side, MAX_ASPECT * min(width, height))


def _describe_again(store: Store, waiting: set[ContentId]) -> bool:
    """A photo whose original is out of reach stays as it is for now, or it would drop out of the collection."""
    holders = ((file.content, source_at(file.path).local_file) for file in file_table.files_with(store, waiting))
    due = {content for content, holder in holders if content is not None and holder and holder.exists()}
    if not due:
        return False
    catalogue, kept_channel = store.catalogue, "" if store.settings.model else EMBEDDINGS
    with catalogue.writing():
        catalogue.rows(
            f"UPDATE holdings SET shard = NULL WHERE channel != ? AND content {AMONG}", kept_channel, listed(due)
        )
        catalogue.rows(f"DELETE FROM lookalikes WHERE a {AMONG} OR b {AMONG}", listed(due), listed(due))
        catalogue.rows(f"UPDATE contents SET is_compared = 0 WHERE content {AMONG}", listed(due))
        store.state.index = None
        store.state.to_describe = sorted(waiting - due)
    return True
