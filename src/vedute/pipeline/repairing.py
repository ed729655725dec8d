"""Finding damaged shards, and writing them off so that the next update builds them again."""

from vedute.errors import VeduteError
from vedute.pipeline.run import Run, Task
from vedute.store.channels import lose_shard
from vedute.store.shards import Shards


def write_off_damage(run: Run) -> tuple[int, list[str]]:
    """Returns how many shards were checked, and the names of the damaged ones."""
    store, catalogue = run.store, run.store.catalogue
    if (verdict := catalogue.column("PRAGMA quick_check")[0]) != "ok":
        raise VeduteError(
            f"the catalogue of {store.folder} is damaged ({verdict}); mine the photos into a new collection"
        )
    names = sorted(store.shards_in_use())
    tasks = (Task(1, (store.shards, name)) for name in names)
    damaged = sorted(filter(None, run.perform("Checking shards", len(names), _name_if_damaged, tasks)))
    with catalogue.writing():
        for name in damaged:
            if name == catalogue.get("summary"):
                catalogue.put("summary", None)
            elif name in store.index_shards():
                catalogue.put("index", None)
            else:
                lose_shard(store, name)
    store.sweep()
    return len(names), damaged


def _name_if_damaged(shards: Shards, name: str) -> str | None:
    return None if shards.is_intact(name) else name
