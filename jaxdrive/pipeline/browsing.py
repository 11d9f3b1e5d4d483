"""Compute what the report's frame browser shows."""

import itertools
import logging
from collections.abc import Mapping, Sequence

from jaxtyping import PyTree

from jaxdrive.auditing.verdict import Audit
from jaxdrive.core.batch import Batch
from jaxdrive.core.devices import Hardware
from jaxdrive.core.errors import require
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import Rows
from jaxdrive.pipeline.inquiry import names_in
from jaxdrive.reporting.browser import Browsed, Layer
from jaxdrive.runs.maps import finished_stores
from jaxdrive.runs.run import Run, Weights
from jaxdrive.runs.subjects import subject_of
from jaxdrive.saliency.driver import (
    CONTROL_METHODS,
    UndefinedMapError,
    explain,
    require_finite,
    why_unfit,
)
from jaxdrive.saliency.targets import Subject, target_named
from jaxdrive.training.inference import Pass

_QUICK_METHODS = ("vbp", "gradient", "grad-cam", "attention")
_MAIN_TARGETS = ("steer", "brake", "light:red")

_log = logging.getLogger(__name__)


def choose_layers(
    run: Run,
    weights: Weights,
    audits: Sequence[Audit],
    methods: Sequence[str] | None,
    targets: Sequence[str] | None,
) -> dict[Layer, Subject]:
    """The pairs that fit the model. A method that the user names must fit some target."""
    known = run.targets
    named = [target_named(it, known) for it in names_in(targets or ())]
    main = named or [it for it in _MAIN_TARGETS if it in known] or known[:1]
    pairs = list(itertools.product(names_in(methods or _QUICK_METHODS), main))
    if not methods:
        pairs += [
            (name, it.target) for it in audits for name in it.methods if name not in CONTROL_METHODS
        ]
        pairs += [
            (key.method, key.target)
            for _, key in finished_stores(run.folder / "maps", weights.digest)
        ]

    wanted = {target for _, target in pairs} & set(named or known)
    subjects = {target: subject_of(run, target) for target in wanted}
    reasons = {
        Layer(method, target): why_unfit(method, subjects[target], weights.variables, run.example)
        for method, target in dict.fromkeys(pairs)
        if target in subjects
    }
    layers = {layer: subjects[layer.target] for layer, reason in reasons.items() if not reason}
    for layer, reason in reasons.items() if methods else ():
        require(layer.method in {it.method for it in layers}, reason or "")
    return layers


def browse(
    layers: Mapping[Layer, Subject],
    weights: Weights,
    pixels: Pixels,
    rows: Rows,
    places: Sequence[int],
    hardware: Hardware,
) -> list[Browsed]:
    """In one program, so that the layers share what they can of the forward pass."""

    def per_frame(variables: PyTree, frame: Batch) -> PyTree:
        observation = frame.observe()
        maps = {
            layer: explain(layer.method, it, variables, observation).values
            for layer, it in layers.items()
        }
        return maps, {
            it.target: it.forward(variables, observation)(observation.image)
            for it in layers.values()
        }

    variables, chosen = weights.variables, rows[list(places)]
    compiled = Pass(hardware.compile_map(per_frame), variables, pixels, chosen, hardware)
    maps, values = compiled(variables, "explaining")
    for layer in layers:
        try:
            require_finite(layer.method, maps[layer], pixels.dataset.frames["id"][chosen])
        except UndefinedMapError as error:
            if len(maps) == 1:
                raise
            _log.warning(f"warning: The report leaves out a method. {error}")
            del maps[layer]
    return [
        Browsed(
            place,
            {layer: it[number] for layer, it in maps.items()},
            {target: float(it[number]) for target, it in values.items()},
        )
        for number, place in enumerate(places)
    ]
