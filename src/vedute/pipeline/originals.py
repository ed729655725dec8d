"""The third stage: find the copies, so that matching and ranking see each photo once."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from vedute.matching.copies import candidate_copies, group_copies, is_copy
from vedute.photos.metadata import Metadata, clock_reading
from vedute.pipeline.run import Run
from vedute.pipeline.thumbnails import thumbnail
from vedute.store import files as catalogue
from vedute.store import lookalikes
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.files import Content, File, load_metadata
from vedute.store.pairs import number_pairs


def find_originals(run: Run, files: Iterable[File]) -> dict[int, int]:
    """For the content of each file, the content of its best copy, which is often itself."""
    store = run.store
    written: dict[int, int] = {}
    for file in files:
        assert file.content is not None
        written[file.content] = min(file.modified_ns, written.get(file.content, file.modified_ns))
    keys, described, thumbnails = sorted(written), catalogue.contents(store), ChannelReader.of(store, THUMBNAILS)
    contents = [described[key] for key in keys]

    if new := lookalikes.uncompared(store) & written.keys():
        proposed = candidate_copies(thumbnails.stacked(keys, "fingerprint"), np.isin(keys, list(new)))
        with store.catalogue.writing():
            lookalikes.propose(store, np.array(keys)[proposed].tolist(), compared=new)

    verdicts = lookalikes.verdicts(store)
    candidates, _ = number_pairs(np.array(list(verdicts), np.int64).reshape(-1, 2), keys)
    reached: dict[tuple[int, int], bool] = {}

    def agree(first: int, second: int) -> bool:
        a, b = sorted((keys[first], keys[second]))
        if verdicts.get((a, b)) is None:
            same_moment = _may_be_one_exposure(*(load_metadata(described[key].metadata) for key in (a, b)))
            verdict = same_moment and is_copy(thumbnail(thumbnails, a), thumbnail(thumbnails, b))
            verdicts[a, b] = reached[a, b] = verdict
        return bool(verdicts[a, b])

    # Which copy is best depends on the others, so groups are formed once to see them, and again around the best.
    merit = np.argsort(sorted(range(len(keys)), key=lambda i: (_standing(contents[i]), contents[i].size)))
    groups = defaultdict(list)
    for member, original in enumerate(group_copies(merit, candidates, agree).tolist()):
        groups[original].append(member)
    for original, members in groups.items():
        best = min(_worthy(members, contents), key=lambda i: (written[keys[i]], -contents[i].size))
        merit[[original, best]] = merit[[best, original]]
    original_of = group_copies(merit, candidates, agree)
    with store.catalogue.writing():
        lookalikes.record(store, reached)
    return {key: keys[original] for key, original in zip(keys, original_of.tolist(), strict=True)}


def _standing(content: Content) -> tuple[bool, bool, int]:
    """A file that any viewer opens beats a RAW one, the camera's own beats an export, and then pixels count."""
    return not content.is_raw, '"camera"' in content.metadata, content.width * content.height


def _worthy(members: list[int], contents: list[Content]) -> list[int]:
    """The copies of the highest standing, less those saved at a much lower quality. The oldest is the original."""
    top = max(_standing(contents[i]) for i in members)
    equals = [i for i in members if _standing(contents[i]) == top]
    richest = max((contents[i].size for i in equals if not contents[i].is_lossless), default=0)
    return [i for i in equals if contents[i].is_lossless or contents[i].size >= 0.6 * richest]


def _may_be_one_exposure(first: Metadata, second: Metadata) -> bool:
    """Shots of a burst can look alike to the pixel. A clock set to another time zone does not make a new shot."""
    if not (first.taken and second.taken and "T" in first.taken and "T" in second.taken):
        return True
    a, b = clock_reading(first.taken), clock_reading(second.taken)
    if not (a.microsecond and b.microsecond):  # editors often drop the fraction
        a, b = a.replace(microsecond=0), b.replace(microsecond=0)
    return (a - b).total_seconds() % 1800 == 0
