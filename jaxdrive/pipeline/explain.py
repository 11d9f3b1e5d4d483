"""Compute a saliency map for each frame, into a store on disk, and open such stores."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from jaxdrive.core.devices import Hardware
from jaxdrive.core.errors import require
from jaxdrive.core.progress import progress
from jaxdrive.core.storage import StrPath, digest
from jaxdrive.data.pixels import Pixels
from jaxdrive.pipeline.selection import select
from jaxdrive.runs import maps as store
from jaxdrive.runs.run import Run
from jaxdrive.saliency.driver import ScaledMap, frame_explainer, method_named
from jaxdrive.training.inference import Pass
from jaxdrive_datasets.hints import Hints


@dataclasses.dataclass(frozen=True)
class Explanation:
    maps: Path  # what `open_maps` takes
    method: str
    frames: int
    computed: int  # by this call; the others were stored already
    frames_per_s: float  # of the pass that finished the store
    warnings: list[str]


def explain(
    run: StrPath,
    source: StrPath | None = None,
    *,
    method: str = "vbp",
    limit: int | None = None,
    out: StrPath | None = None,
    hints: Hints | None = None,
) -> Explanation:
    """Maps the run's held-out frames, or every frame of `source`. The same call resumes."""
    hardware = Hardware.available()
    require(limit is None or limit > 0, f"The limit is {limit}. Give 1 or more.")
    opened = Run.open(run)
    explain_frame = frame_explainer(method_named(method), opened.read, opened.saliency_target)
    weights, view = opened.best_weights(), opened.view
    hardware = hardware.holding(weights.size)
    selection = select(opened, source, hints)
    dataset, rows = selection.dataset, selection.rows[:limit]
    key = store.MapsKey(
        weights=weights.digest,
        method=method,
        target=opened.saliency_target,
        dataset=dataset.name,
        selection=digest(rows.tobytes()),
        frames=len(rows),
        **dataclasses.asdict(view),
    )
    default = opened.folder / "maps" / f"{method}-{selection.name}-{digest(repr(key))[:8]}"
    folder = default if out is None else Path(out).expanduser().resolve()

    computed = 0
    with store.claim_store(folder, key), Pixels(dataset, view) as pixels:
        if not store.is_finished(folder):
            compiled = Pass(
                hardware.compile_map(explain_frame), weights.variables, pixels, rows, hardware
            )

            def maps_from(start: int) -> Iterator[ScaledMap]:
                with progress("explaining", len(rows), start) as bar:
                    for maps in compiled.stream(weights.variables, start):
                        yield maps
                        bar.update(len(maps.scale))

            computed = store.fill_store(folder, key, dataset.frames["id"][rows], maps_from)
    rate = store.frames_per_second(folder)
    return Explanation(folder, method, len(rows), computed, rate, selection.warnings)


def open_maps(path: StrPath, method: str = "vbp") -> store.Maps:
    """Opens a store. Given a run, opens the largest that `method` made of its own recording."""
    folder = Path(path).expanduser()
    if (folder / store.MANIFEST).is_file():
        return store.Maps(folder)
    run = Run.open(folder)
    wanted = (run.best_weights().digest, method, run.data.dataset)
    stores = map(store.Maps, filter(store.is_finished, (folder / "maps").glob("*")))
    current = [it for it in stores if (it.key.weights, it.key.method, it.key.dataset) == wanted]
    require(current, f"{path} has no {method} maps of its current weights. Run `jaxdrive explain`.")
    return max(current, key=len)
