"""Finding damaged shards, and writing them off so that the next update builds them again."""

from vedute.errors import VeduteError
from vedute.pipeline.run import Run, Task
from vedute.settings import OWN_EMBEDDINGS
from vedute.store.channels import lose_shard
from vedute.store.meaning import EMBEDDINGS, is_index_intact, record_meaning
from vedute.store.shards import Shards


def write_off_damage(run: Run) -> tuple[int, list[str]]:
    """Returns how many shards were checked, and the names of the damaged ones."""
    store, catalogue = run.store, run.store.catalogue
    if (verdict := catalogue.column("PRAGMA quick_check")[0]) != "ok":
        raise VeduteError(
            f"the catalogue of {store.folder} is damaged ({verdict}); mine the photos into a new collection"
        )
    names, meaning_shards = sorted(store.shards_in_use()), store.meaning_shards()
    tasks = (Task(1, (store.shards, name)) for name in names)
    damaged = sorted(filter(None, run.perform("Checking shards", len(names), _name_if_damaged, tasks)))
    with catalogue.writing():
        for name in damaged:
            if name == catalogue.get("summary"):
                catalogue.put("summary", None)
            elif name in store.index_shards():
                catalogue.put("index", None)
            elif name in meaning_shards:
                record_meaning(store, None)
            else:
                lose_shard(store, name)
    if run.settings.deep == OWN_EMBEDDINGS and any(name.startswith(EMBEDDINGS) for name in damaged):
        run.progress.note("Some of your own embeddings were damaged, and cannot be rebuilt; mine with them again.")
    store.sweep()
    return len(names), damaged


def _name_if_damaged(shards: Shards, name: str) -> str | None:
    is_intact = is_index_intact(shards.collection, name) if name.endswith(".index") else shards.is_intact(name)
    return None if is_intact else name
