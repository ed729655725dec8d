"""Changed settings: what each one makes out of date."""

from pathlib import Path

from vedute.errors import VeduteError
from vedute.settings import Settings, choose
from vedute.store import files as catalogue
from vedute.store import pairs
from vedute.store.channels import drop_channel
from vedute.store.folder import Store

_DESCRIBING = {"max_side", "max_features"}
_FEATURES = _DESCRIBING | {"features"}
_INDEXING = _FEATURES | {"clusterer"}
_VERIFYING = _FEATURES | {"neighbours", "verifier", "ratio", "tolerance", "min_inliers", "mask"}
_PREDICTING = _INDEXING | {"predictor", "candidates", "rounds", "memory_limit"}


def check_methods(settings: Settings) -> None:
    """Refuse an unknown name before any work is done."""
    from vedute.features.extractors import EXTRACTORS
    from vedute.matching.matcher import NEIGHBOURS, VERIFIERS
    from vedute.pipeline.predicting import PREDICTORS
    from vedute.views.rankings import RANKINGS

    for kind in settings.features:
        choose("kind of feature", kind, EXTRACTORS)
    choose("predictor", settings.predictor, PREDICTORS)
    choose("neighbour search", settings.neighbours, NEIGHBOURS)
    choose("verifier", settings.verifier, VERIFIERS)
    choose("ranking", settings.ranking, RANKINGS)


def adopt(store: Store, settings: Settings) -> None:
    """Record the settings, and drop exactly what they would have made differently."""
    old = store.settings
    changed = {name for name, value in vars(settings).items() if value != getattr(old, name)}
    if changed & _DESCRIBING or set(settings.features) - set(old.features):
        _require_originals(store)
    with store.catalogue.writing():
        for kind in old.features:
            if changed & _DESCRIBING or kind not in settings.features:
                drop_channel(store, kind)
        if changed & _INDEXING:
            store.catalogue.put("index", None)
        if changed & _VERIFYING:
            pairs.drop_matching(store, catalogue.contents(store))
        if changed & _PREDICTING:
            pairs.set_searched(store, catalogue.contents(store), False)
        store.remember(settings)


def _require_originals(store: Store) -> None:
    missing = [f.path for f in catalogue.files(store) if f.content and not f.problem and not Path(f.path).exists()]
    if missing:
        raise VeduteError(
            f"these settings need every photo to be described again, and {len(missing):,} are out of reach, such as "
            f"{missing[0]}; plug their disk in, or mine their source once without changing settings if they are gone"
        )
