"""Each command's flags, and the public function that they are passed to."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro
from tyro.conf import OmitArgPrefixes, Positional

import jaxdrive
from jaxdrive.driving.suites import TRAINING_WEATHERS, Density
from jaxdrive.pipeline.overrides import Overrides
from jaxdrive_datasets.hints import Hints

_SOURCE = tyro.conf.arg(
    metavar="SOURCE",
    help="A recording or a folder of them; MNIST; a folder for each class; or stripes.",
)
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
        if (flags | overrides).get("model") or "study" in flags:  # It may lie in this folder.
            sys.path.append(str(Path.cwd()))
        return getattr(jaxdrive, type(self).__name__.lower())(**flags, **overrides)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadsSource(Command):
    hints: OmitArgPrefixes[Hints] = dataclasses.field(default_factory=Hints)
    """What a CARLA recording's files cannot tell."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunsModel(Command):
    model: str | None = None
    """The package.module:factory that the run was trained with, if it was your own."""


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
    cilrs-small, mt-small, no-attention-small; mta-tiny; stripes, mnist, photos. By default
    pilotnet; for a source with commands, mta-small on a CPU and mta on an accelerator; for one with
    classes, its own."""
    overrides: OmitArgPrefixes[Overrides] = dataclasses.field(default_factory=Overrides)
    """Changes to the preset."""


@dataclasses.dataclass(frozen=True)
class Run(Train):
    """Prepare, train, evaluate, explain every frame, and write the report."""


@dataclasses.dataclass(frozen=True)
class OnFrames(RunsModel, ReadsSource):
    run: Annotated[Positional[Path], _RUN]
    source: Annotated[Positional[Path | None], _OTHER] = None


@dataclasses.dataclass(frozen=True)
class Evaluate(OnFrames):
    """Score a run's outputs beside trivial baselines."""


@dataclasses.dataclass(frozen=True)
class OfTarget(OnFrames):
    target: str | None = None
    """steer (the default), throttle, brake, speed, depth, a light such as light:red, or a class
    such as segmentation:vehicle. For a classifier, label (the class that it gives) or label:cat."""
    where: tuple[str, ...] = ()
    """Only such frames: light=red, command=left, steering=straight, weather=NAME, label=cat."""


@dataclasses.dataclass(frozen=True)
class ByMethod(OfTarget):
    method: str = "vbp"
    """vbp, gradient, smoothgrad, integrated-gradients, guided-backprop, grad-cam, lrp, occlusion
    or attention; the controls random and edges; or vbp-transposed, which uses lax.conv_transpose
    on a CPU too."""
    limit: int | None = None
    """Only the first so many frames."""


@dataclasses.dataclass(frozen=True)
class Explain(ByMethod):
    """Store one saliency map for each frame. Run the same command again to resume."""

    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """The store's folder. By default, a new one under RUN/maps."""


@dataclasses.dataclass(frozen=True)
class Audit(OfTarget):
    """Test whether each method's maps are true of the model, and probe it for shortcuts."""

    methods: tuple[str, ...] | None = None
    """By default all that fit the model. The controls are always among them."""
    limit: int = 256
    """So many frames, evenly spaced."""


@dataclasses.dataclass(frozen=True)
class Analyse(ByMethod):
    """Ask where a method's maps lie over a whole dataset: by group of frames, and by class."""


@dataclasses.dataclass(frozen=True)
class Probe(OfTarget):
    """Change the speed, swap the command, blank a class or a region, and measure the effect."""

    region: Annotated[
        tuple[float, float, float, float] | None, tyro.conf.arg(metavar="TOP BOTTOM LEFT RIGHT")
    ] = None
    """Blank this too, in fractions of the whole frame."""
    limit: int = 1000
    """So many frames, evenly spaced."""


@dataclasses.dataclass(frozen=True)
class Knockout(OfTarget):
    """Knock out a trained model's parts and channels, one at a time, and rank them by effect."""

    parts: tuple[str, ...] = ()
    """Only these, such as conv2 or conv2:5: each, all together, and channel by channel."""
    fill: Literal["zero", "mean"] = "zero"
    """What takes a channel's place: zero, or its mean over these frames."""
    limit: int | None = None
    """Only so many frames, evenly spaced."""


@dataclasses.dataclass(frozen=True)
class Ablate(ReadsSource):
    """Train variants with several seeds, and compare them. Run it again to resume or extend."""

    study: Annotated[Positional[str], tyro.conf.arg(metavar="STUDY")]
    """Your own .py file, or seeds, learning-rate, augmentation, balancing, attention, tasks or
    paper."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The study's folder, which several processes may share."""
    source: Annotated[Positional[Path | None], _SOURCE] = None
    seeds: int | None = None
    """How many. By default, as the study says."""
    preset: str | None = None
    """The base, in place of the study's."""
    at_once: int | None = None
    """The most cells that this process trains together. By default, as many as suit it."""
    dry_run: bool = False
    """Only time a few steps, and say what the study will cost."""
    overrides: OmitArgPrefixes[Overrides] = dataclasses.field(default_factory=Overrides)
    """Changes to the base."""


@dataclasses.dataclass(frozen=True)
class Video(ByMethod):
    """Write an MP4 of the frames, their maps, and the true and predicted steering."""

    out: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """By default under RUN/videos."""


@dataclasses.dataclass(frozen=True)
class Report(RunsModel):
    """Write RUN/report.html."""

    run: Annotated[Positional[Path], _RUN]
    methods: tuple[str, ...] | None = None
    """Of the frame browser. By default vbp, gradient, grad-cam and attention, and any that you
    have audited or stored maps of."""
    targets: tuple[str, ...] | None = None
    """Of the frame browser. By default steer, brake and light:red."""


@dataclasses.dataclass(frozen=True)
class Demo(Command):
    """Record drives in the built-in world, train on them, drive, and write the report."""

    out: Annotated[Path, tyro.conf.arg(metavar="DIR")] = Path("runs/demo")
    """The run's folder. The recording goes beside it."""


@dataclasses.dataclass(frozen=True)
class Collect(Command):
    """Record the expert's drives in the built-in world. Run it again to resume or extend."""

    map: str
    """town-a, town-b, track (the five training tracks), or one track by its seed, as track-7."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The recording's folder."""
    frames: int = 20_000
    seed: int = 0
    weathers: tuple[int, ...] = TRAINING_WEATHERS
    """By CARLA 0.8's numbers. The benchmarks test on 4, 10 and 14."""
    traffic: tuple[Density, ...] = ("regular", "dense")
    """Episodes take these by turns. A track has none."""
    size: Annotated[tuple[int, int], tyro.conf.arg(metavar="WIDTH HEIGHT")] = (160, 64)
    side_cameras: bool = False
    """Also record a left and a right view."""
    noise: float = 1.0
    """From 0 to 1: how often the car is disturbed, so that the expert shows how to recover."""


@dataclasses.dataclass(frozen=True)
class Benchmark(RunsModel):
    """Drive in closed loop in the built-in world. Run the same command again to resume."""

    run: Annotated[Positional[str], tyro.conf.arg(metavar="RUN")]
    """A run's folder, or a baseline: expert, never-steers or never-brakes."""
    suite: str = "corl2017"
    """corl2017, nocrash or track."""
    full: bool = False
    """Drive every route in every weather, and not eight routes in one weather each."""
    routes: int | None = None
    """How many of each task's 25."""
    tasks: tuple[str, ...] | None = None
    """By default all of the suite's, such as one-turn or dense."""
    conditions: tuple[str, ...] | None = None
    """By default all of training, new-weather, new-town and new-town-weather."""
    time_out: Literal["official", "paper"] = "official"
    """CARLA's, or that of Ishihara et al. 2021."""
    post_process: bool = False
    """A driving aid: adjust the controls as that paper's agent does."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """The results' folder. By default under RUN/benchmarks, or ./benchmarks for a baseline."""


@dataclasses.dataclass(frozen=True)
class Score(Command):
    """Print the tables of a benchmark's result files, ours or CARLA's."""

    folder: Annotated[Positional[Path], tyro.conf.arg(metavar="DIR")]
    """It holds a summary.csv, or a folder with one for each town."""
    suite: str | None = None
    """corl2017, nocrash or track, where neither the folder's name nor its files tell."""


COMMANDS: dict[str, Any] = {
    command.__name__.lower(): command
    for command in (
        *(Demo, Run, Prepare, Train, Evaluate, Explain, Audit, Analyse, Probe, Video, Report),
        *(Ablate, Knockout, Collect, Benchmark, Score),
    )
}
