"""Each command's flags, and the public function that they are passed to."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import tyro
from tyro.conf import OmitArgPrefixes, Positional

import jaxdrive
from jaxdrive.pipeline.overrides import Overrides
from jaxdrive_datasets.hints import Hints

_SOURCE = tyro.conf.arg(metavar="SOURCE", help="A recording, or a folder of recordings.")
_OTHER = tyro.conf.arg(metavar="SOURCE", help="Use all its frames, not the run's held-out ones.")
_RUN = tyro.conf.arg(metavar="RUN", help="A folder that `train` or `run` made.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Command:
    json: bool = False
    """Print one JSON object on standard output."""

    def __call__(self) -> Any:
        """Calls the function that has this command's name, with its flags."""
        flags = {name: value for name, value in vars(self).items() if name != "json"}
        overrides = vars(flags.pop("overrides")) if "overrides" in flags else {}
        return getattr(jaxdrive, type(self).__name__.lower())(**flags, **overrides)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadsSource(Command):
    hints: OmitArgPrefixes[Hints] = dataclasses.field(default_factory=Hints)
    """What a CARLA recording's files cannot tell."""


@dataclasses.dataclass(frozen=True)
class Prepare(ReadsSource):
    """Recognise a recording, build its dataset and summarise it."""

    source: Annotated[Positional[Path], _SOURCE]


@dataclasses.dataclass(frozen=True)
class Train(ReadsSource):
    """Train a model. Run the same command again to resume."""

    source: Annotated[Positional[Path], _SOURCE]
    out: Annotated[Path, tyro.conf.arg(metavar="RUN")]
    """The run's folder."""
    preset: str | None = None
    """pilotnet, pilotnet-nvidia, pilotnet-article; mta, cilrs, mt, no-attention; mta-small,
    cilrs-small, mt-small, no-attention-small. By default pilotnet; for a source with commands,
    mta-small on a CPU and mta on an accelerator."""
    overrides: OmitArgPrefixes[Overrides] = dataclasses.field(default_factory=Overrides)
    """Changes to the preset."""


@dataclasses.dataclass(frozen=True)
class Run(Train):
    """Prepare, train, evaluate, explain every frame, and write the report."""


@dataclasses.dataclass(frozen=True)
class Evaluate(ReadsSource):
    """Score a run's outputs beside trivial baselines."""

    run: Annotated[Positional[Path], _RUN]
    source: Annotated[Positional[Path | None], _OTHER] = None


@dataclasses.dataclass(frozen=True)
class Explain(ReadsSource):
    """Store one saliency map for each frame. Run the same command again to resume."""

    run: Annotated[Positional[Path], _RUN]
    source: Annotated[Positional[Path | None], _OTHER] = None
    method: str = "vbp"
    """vbp, or vbp-transposed to use lax.conv_transpose on a CPU too."""
    limit: int | None = None
    """Only the first so many frames."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """The store's folder. By default, a new one under RUN/maps."""


@dataclasses.dataclass(frozen=True)
class Report(Command):
    """Write RUN/report.html."""

    run: Annotated[Positional[Path], _RUN]


COMMANDS: dict[str, Any] = {
    command.__name__.lower(): command
    for command in (Run, Prepare, Train, Evaluate, Explain, Report)
}
