"""A sparse model of each connected component, laid out as COLMAP and Gaussian splatting tools read it."""

import contextlib
import queue
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vedute.errors import VeduteError
from vedute.exports.colmap import mapper
from vedute.exports.colmap.cameras import SHARING
from vedute.exports.colmap.components import Components
from vedute.exports.colmap.fine_matching import Original, describe, lenses_of, match
from vedute.exports.colmap.sparse import MIN_PHOTOS, Shot, SparseModel
from vedute.exports.colmap.undistortion import undistort
from vedute.exports.file_names import ascii_names
from vedute.exports.formats import Export, Exported, original_bytes
from vedute.exports.staging import all_or_nothing
from vedute.exports.tables import write_csv
from vedute.ids import ContentId
from vedute.methods import choose
from vedute.progress import Advance
from vedute.settings import within
from vedute.simd.threads import usable_cores
from vedute.store import pair_table
from vedute.store.folder import SYSTEM_FILES
from vedute.wording import counted, first_few
from vedute.worker import Worker, WorkerLost
from vedute.writing import is_partial, starts_with

_TABLE, _COLUMNS = "photos.csv", ("photo", "path", "model", "image", "reason")
_PHOTOS_AT_ONCE = 1000  # of small components, whose features are held in memory together
_JPEG_QUALITY = 95

_ALONE = "no match among the chosen photos"
_PAIR = f"in a component of two photos, and a model needs {MIN_PHOTOS}"
_NO_FINE_MATCH = "no match held when the photos were compared finely"
_NO_PARALLAX = "no pair has the matches and the parallax to start from; a camera must move, not only turn or zoom"
_NO_POSE = "too few points that two other photos see as well"
_NO_MEMORY = "COLMAP's mapper was killed, perhaps for lack of memory; --connected chooses fewer photos"

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Model:
    path: str  # the folder that holds `images` and `sparse/0`
    photos: int  # in its component
    registered: int
    points: int
    reprojection_error: float  # the mean, in pixels of its images


@dataclass(frozen=True)
class Unregistered:
    photo: str
    reason: str


@dataclass(frozen=True)
class ColmapModels(Exported):
    models: tuple[Model, ...]
    unregistered: tuple[Unregistered, ...]


def write(export: Export, *, cameras: str = "auto", side: int = 4096) -> Callable[[], ColmapModels]:
    choose("way of sharing cameras", cameras, {"auto": None, **SHARING})
    side = within("side", side, 128, 16384)
    _refuse_used_folder(export.path)
    components, store = Components.of(export), export.snapshot.store
    found, given = pair_table.masks(store), store.settings.mask
    originals = {key: Original(photo, key, (found.get(key, ""), given)) for key, photo in components.photos.items()}
    return _Reconstruction(export, components, originals, cameras, side).run


def _refuse_used_folder(folder: Path) -> None:
    """People train and edit in a model's folder. Only the table of an export that made none may be replaced."""
    is_our_table = starts_with(",".join(_COLUMNS).encode() + rb"\r\n")
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        is_ours = entry.name == _TABLE and entry.is_file() and not entry.is_symlink() and is_our_table(entry)
        if not (is_ours or entry.name in SYSTEM_FILES or is_partial(entry.name)):
            raise VeduteError(f"{folder} already holds {entry.name}; name a new or empty folder")


class _Reconstruction:
    def __init__(
        self, export: Export, components: Components, originals: dict[ContentId, Original], cameras: str, side: int
    ) -> None:
        self._export, self._components, self._originals = export, components, originals
        self._cameras, self._side = cameras, side
        self._threads = ThreadPoolExecutor(usable_cores())
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._models: list[Model] = []
        self._images: dict[ContentId, list[tuple[str, str]]] = {}  # each model of a photo, and its name there
        self._reasons = {key: _PAIR if key in components.number_of else _ALONE for key in originals}

    def run(self) -> ColmapModels:
        groups = [group for group in self._components.members if len(group) >= MIN_PHOTOS]
        batches, folder = _batches(groups), self._export.path
        # The stack ends first, so that nothing is still writing when a failed export is cleared away.
        with all_or_nothing(folder) as stage, contextlib.ExitStack() as stack:
            stage(folder / _TABLE).touch()  # a folder that cannot be written fails now, not after the work
            stack.callback(self._threads.shutdown, cancel_futures=True)
            for _ in groups[: usable_cores()]:
                self._idle.put(worker := Worker(mapper.__name__))
                stack.callback(worker.close)
                worker.start()
            later = [self._originals[key] for batch in batches[1:] for group in batch for key in group]
            self._each("Checking originals", lambda one: len(original_bytes(one.photo, one.content)), later)
            for batch in batches:
                built = self._map(batch, self._match(batch))
                with self._export.progress.stage("Writing images", sum(len(one.shots) for _, one in built)) as advance:
                    for group, model in built:
                        name = f"model-{len(self._models) + 1}"
                        self._write(group, model, name, stage(folder / name), advance)
            write_csv(stage(folder / _TABLE), _COLUMNS, self._rows())
        return self._result()

    def _each(self, title: str, task: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        with self._export.progress.stage(title, len(items)) if items else contextlib.nullcontext() as advance:
            return list(_counting(self._threads.map(task, items), advance or (lambda steps: None)))

    def _match(self, batch: Sequence[Sequence[ContentId]]) -> list[mapper.Matches]:
        keys = [key for group in batch for key in group]
        originals = [self._originals[key] for key in keys]
        described = dict(zip(keys, self._each("Describing finely", describe, originals), strict=True))
        groups = [[described[key] for key in group] for group in batch]
        tasks = [
            (photos, photo, others)
            for photos, group in zip(groups, batch, strict=True)
            for photo, others in enumerate(self._components.partners(group))
        ]
        found = iter(self._each("Matching finely", lambda task: match(*task), tasks))
        return [
            mapper.Matches(
                lenses_of(photos, self._cameras),
                [one.features.positions + np.float32(0.5) for one in photos],
                {pair: inliers for _ in photos for pair, inliers in next(found).items()},
            )
            for photos in groups
        ]

    def _map(
        self, batch: Sequence[Sequence[ContentId]], matches: Sequence[mapper.Matches]
    ) -> list[tuple[Sequence[ContentId], SparseModel]]:
        total = sum(map(len, batch))
        with self._export.progress.stage("Placing cameras", total) as advance:

            def map_one(group: Sequence[ContentId], matched: mapper.Matches) -> list[SparseModel]:
                threads = max(1, round(usable_cores() * len(group) / total))
                with _at_most(len(group), advance) as placed:
                    return self._models_of(group, matched, threads, placed)

            found = self._threads.map(map_one, batch, matches)
            return [(group, model) for group, models in zip(batch, found, strict=True) for model in models]

    def _models_of(
        self, group: Sequence[ContentId], matches: mapper.Matches, threads: int, advance: Advance
    ) -> list[SparseModel]:
        """One component's failure must not cost the others their models."""
        worker, models = self._idle.get(), []
        try:
            models, has_started = worker(mapper.reconstruct, matches, self._cameras == "auto", threads, advance=advance)
            reason = _NO_POSE if has_started else _NO_PARALLAX
        except WorkerLost as loss:
            reason = _NO_MEMORY if loss.was_killed else f"COLMAP's mapper ended with status {loss.status}"
        except (RuntimeError, ValueError, MemoryError) as error:  # how pycolmap reports a failed check
            reason = f"COLMAP's mapper failed: {error or type(error).__name__}"
        finally:
            self._idle.put(worker)
        matched = {photo for pair in matches.pairs for photo in pair}
        self._reasons.update({key: reason if at in matched else _NO_FINE_MATCH for at, key in enumerate(group)})
        return models

    def _write(self, group: Sequence[ContentId], model: SparseModel, name: str, folder: Path, advance: Advance) -> None:
        originals = {shot.photo: self._originals[group[shot.photo]] for shot in model.shots}
        names = dict(zip(originals, ascii_names([one.photo.photo for one in originals.values()]), strict=True))
        for inner in "images", "sparse/0":
            (folder / inner).mkdir(parents=True)

        def write_image(shot: Shot) -> tuple[Shot, NDArray[np.uint8]]:
            picture, _ = originals[shot.photo].read(self._side)
            shot, pixels = undistort(shot, np.asarray(picture.convert("RGB")))
            Image.fromarray(pixels).save(folder / "images" / names[shot.photo], quality=_JPEG_QUALITY, subsampling=0)
            columns, rows = shot.keypoints.astype(np.intp).T
            return shot, pixels[rows, columns]

        shots, sums = [], np.zeros((len(model.points), 4))
        for shot, colours in _counting(self._threads.map(write_image, model.shots), advance):
            shots.append(shot)
            sums[shot.points] += np.column_stack([colours, np.ones(len(colours))])
            self._images.setdefault(group[shot.photo], []).append((name, names[shot.photo]))
        colours = np.rint(sums[:, :3] / np.maximum(sums[:, 3:], 1)).astype(np.uint8)
        built = SparseModel(shots, model.points).reconstruction(names, colours)
        try:
            built.write(folder / "sparse" / "0")
        except (RuntimeError, ValueError) as error:
            raise VeduteError(f"cannot write {self._export.path}: {error}") from error
        path, error_px = str((self._export.path / name).absolute()), built.compute_mean_reprojection_error()
        self._models.append(Model(path, len(group), len(shots), built.num_points3D(), round(error_px, 3)))

    def _rows(self) -> Iterator[tuple[str, ...]]:
        for key, photo in self._components.photos.items():
            for model, image in self._images.get(key, [("", "")]):
                yield photo.photo, photo.path, model, image, "" if model else self._reasons[key]

    def _result(self) -> ColmapModels:
        photos = self._components.photos
        left = [Unregistered(photos[key].photo, why) for key, why in self._reasons.items() if key not in self._images]
        by_reason: dict[str, list[str]] = {}
        for one in left:
            by_reason.setdefault(one.reason, []).append(one.photo)
        notes = [f"Left out {counted(len(few), 'photo')} ({first_few(few)}): {why}." for why, few in by_reason.items()]
        if not self._models:
            notes.append("No model could be built.")
        done = self._export.done(len(self._images), *notes)
        return ColmapModels(**vars(done), models=tuple(self._models), unregistered=tuple(left))


def _batches(groups: Iterable[Sequence[ContentId]]) -> list[list[Sequence[ContentId]]]:
    batches: list[list[Sequence[ContentId]]] = []
    for group in groups:
        if not batches or sum(map(len, batches[-1])) >= _PHOTOS_AT_ONCE:
            batches.append([])
        batches[-1].append(group)
    return batches


def _counting(results: Iterable[_Result], advance: Advance) -> Iterator[_Result]:
    for result in results:
        advance(1)
        yield result


@contextlib.contextmanager
def _at_most(total: int, advance: Advance) -> Iterator[Advance]:
    """Passes on just `total` steps, the last as the block ends: the mapper may skip photos, or place them twice."""
    done = 0

    def step(steps: int) -> None:
        nonlocal done
        advance(steps := min(steps, total - 1 - done))
        done += steps

    yield step
    advance(total - done)
