"""A run's model as saliency methods see it."""

from typing import Any

import jax
from jaxtyping import PyTree

from jaxdrive.core.batch import Observation
from jaxdrive.core.conventions import CONTROLS
from jaxdrive.models.attention import ATTENDED
from jaxdrive.models.multitask import LAST_STAGE
from jaxdrive.runs.run import Run
from jaxdrive.runs.stages import Stage
from jaxdrive.saliency.targets import Subject, evidence_for, target_named, task_of

_FROM_THE_ENCODER = ("vbp", "vbp-transposed")


def subject_of(run: Run, target: str | None = None) -> Subject:
    """It gives the controls too, where they were trained."""
    target = target_named(target, run.targets)
    tasks = tuple(it for it in run.data.tasks if it in (*CONTROLS, task_of(target)))
    layers = {}
    if network := run.recipe.network:
        heads = network.parts_for([task_of(target)]) - {"encoder", "speed"}
        latent = ATTENDED if heads and network.attention != "none" else LAST_STAGE
        layers = dict.fromkeys(_FROM_THE_ENCODER, LAST_STAGE) | {"grad-cam": latent}
    model = run.model_for(Stage(tasks, frozen=()))

    def apply(variables: PyTree, observation: Observation) -> Any:
        outputs: Any = model.apply(variables, observation)
        task, _, name = target.partition(":")
        if task == "label" and name:  # Only the run knows its classes' places.
            outputs[target] = evidence_for(run.data.classes.index(name), outputs[task])
        return outputs

    # Under `jit`, Flax is traced once for all the methods that call it.
    return Subject(jax.jit(apply), target, layers)


def stored_target(run: Run, method: str, target: str | None) -> str:
    """What a store of maps is keyed by. All heads share the encoder, and so its maps."""
    target = target_named(target, run.targets)
    return LAST_STAGE if run.recipe.network and method in _FROM_THE_ENCODER else target
