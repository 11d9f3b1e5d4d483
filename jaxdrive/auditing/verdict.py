"""The result of `audit`: its tables, and what they come to in plain words."""

import dataclasses
from collections.abc import Callable, Iterator

from jaxdrive.auditing.faithfulness import SALIENT
from jaxdrive.auditing.finding import listed
from jaxdrive.auditing.intervals import Estimate, cell
from jaxdrive.auditing.methods import MethodAudit
from jaxdrive.auditing.randomisation import DENSE, EVERY
from jaxdrive.auditing.shortcuts import Probes
from jaxdrive.core.results import Table
from jaxdrive.saliency.driver import CONTROL_METHODS

_UNCHANGED, _ALIKE = 0.999, 0.5  # rank correlations


@dataclasses.dataclass(frozen=True, kw_only=True)
class Audit(Probes):
    methods: dict[str, MethodAudit]  # in the order of their rank
    unfit: dict[str, str]  # by method, why it has no map for this model
    shares: tuple[float, ...]  # of the image, at which the curves are measured

    @property
    def title(self) -> str:
        return f"Audit of {self.target} on {self.scope}"

    @property
    def thoroughness(self) -> int:
        return self.frames * len(self.methods)

    def tables(self) -> Iterator[Table]:
        yield self._table(
            f"Change in {self.target} with the strongest parts removed, or alone kept. Methods "
            "rank by the difference",
            ["deletion", "insertion", "gain", "beats"],
            lambda it: [
                f"{Estimate(it.deletion, it.deletion_interval):.3f}",
                f"{Estimate(it.insertion, it.insertion_interval):.3f}",
                f"{Estimate(it.gain, it.gain_interval):.3f}",
                listed(it.beats) or "-",
            ],
        )
        first = next(iter(self.methods.values()))
        if first.shift:
            yield self._table(
                "Steering for each pixel that a part moves right. The whole image gives "
                + cell(first.shift.whole, "+.4f"),
                [f"the strongest {SALIENT:.0%}", "the rest"],
                lambda it: (
                    [cell(x, "+.4f") for x in (it.shift.salient, it.shift.rest)] if it.shift else []
                ),
            )
        yield self._table(
            "Likeness of the maps with weights randomised from the top (lower is better)",
            list(first.likeness.randomised),
            lambda it: [cell(x, ".2f") for x in it.likeness.randomised.values()],
        )
        yield self._table(
            "Likeness of the maps after a small change (higher is better)",
            ["with noise", "in the next frame"],
            lambda it: [cell(it.likeness.noise, ".2f"), cell(it.likeness.next_frame, ".2f")],
        )
        yield from super().tables()

    def _table(
        self, title: str, header: list[str], cells: Callable[[MethodAudit], list[str]]
    ) -> Table:
        rows = [
            [name + " (control)" * (name in CONTROL_METHODS), *cells(it)]
            for name, it in self.methods.items()
        ]
        return Table(title, ["", *header], rows)


def judge(audits: dict[str, MethodAudit], target: str) -> Iterator[str]:
    methods = {name: it for name, it in audits.items() if name not in CONTROL_METHODS}
    random = audits["random"]
    trusted = [name for name, it in methods.items() if len(it.beats) == len(CONTROL_METHODS)]
    if not random.deletion:
        yield f"The model's {target} does not depend on the image, so no map of it means anything."
        return
    if not random.deletion_interval:
        yield "One stretch of frames cannot tell any method from a control. Audit more frames."
        return
    if trusted:
        best = methods[trusted[0]]
        yield (
            f"Trust {trusted[0]} most: it beats both controls. Removing its strongest parts "
            f"first changes {target} by {best.deletion:.3f}; its weakest first, by "
            f"{best.insertion:.3f}; and parts at random, by {random.deletion:.3f}."
        )
        if trusted[1:]:
            yield f"Also better than both controls: {listed(trusted[1:])}."
    if middling := [name for name, it in methods.items() if it.beats == ("random",)]:
        yield (
            f"Better than random, but not clearly better than edges: {listed(middling)}. "
            "Such maps mark what matters, yet so do the image's edges."
        )
    if poor := [name for name, it in methods.items() if "random" not in it.beats]:
        yield (
            f"Not clearly better than random: {listed(poor)}. On these frames, such maps are no "
            f"evidence of what decides {target}."
        )
    for name in (trusted or middling)[:1]:
        yield from _shifting(name, methods[name])

    def where(test: Callable[[MethodAudit], object]) -> str:
        return listed([name for name, it in methods.items() if test(it)])

    if blind := where(lambda it: (x := it.likeness.randomised.get(DENSE)) and x.value > _UNCHANGED):
        yield (
            f"Randomising the dense layers leaves {blind} unchanged. Such a map shows what the "
            "convolutions respond to, and not what the model makes of that."
        )
    if same := where(lambda it: (x := it.likeness.randomised.get(EVERY)) and x.value > _ALIKE):
        yield (
            f"With every layer random, the maps of {same} still look much the same. They owe a "
            "good part of their shape to the image and the architecture, and not to training."
        )
    if shaky := where(lambda it: (x := it.likeness.noise) and x.value < _ALIKE):
        yield f"Faint noise rearranges the maps of {shaky}. Do not rely on a single one."


def _shifting(name: str, audit: MethodAudit) -> Iterator[str]:
    if not ((shift := audit.shift) and shift.salient and shift.rest and shift.whole):
        return
    if not (shift.whole.exceeds(0) or shift.whole.is_below(0)):
        yield "Moving the whole image sideways does not clearly steer, so shifting shows nothing."
        return
    yield (
        f"Moving only the {SALIENT:.0%} of the image that {name} marks steers "
        f"{shift.salient.value / shift.whole.value:.0%} as much as moving all of it; moving the "
        f"rest, {shift.rest.value / shift.whole.value:.0%}."
    )
