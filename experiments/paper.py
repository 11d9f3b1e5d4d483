"""The comparison of Ishihara et al. 2021, in the built-in world: mta, cilrs, mt and no-attention.

    python experiments/paper.py --out DIR [--full]

Beside the study's own files it writes paper.md and paper.tex: that paper's tables, and its claims.
"""

import dataclasses
import itertools

import numpy as np
import town

import jaxdrive
from jaxdrive.core.results import Table
from jaxdrive.core.storage import write_text
from jaxdrive.driving.rates import ALL
from jaxdrive.reporting import markup
from jaxdrive.studies.catalogue import STUDIES
from jaxdrive.studies.comparing import compare


def by_task(title, cards, rate):
    """`cards` has each model's scorecards of one suite, by seed."""

    def cell(model, condition, task):
        values = (getattr(it.conditions[condition][task], rate) for it in cards[model].values())
        shares = [100 * it for it in values if it is not None]
        spread = f" ± {np.std(shares, ddof=1):.0f}" if shares[1:] else ""
        return f"{np.mean(shares):.0f}{spread}" if shares else "-"

    conditions = next(iter(cards["mta"].values())).conditions
    rows = [
        [f"{condition}, {task}", *(cell(model, condition, task) for model in cards)]
        for condition, tasks in conditions.items()
        for task in tasks
    ]
    return Table(f"{title}, %: mean and standard deviation over seeds", ["", *cards], rows)


def claims(suites):
    """The two numbers that the paper's claims are about, over both suites' episodes."""
    numbers = {}
    for model, seeds in suites[0].items():
        for seed in seeds:
            cards = [it[model][seed] for it in suites]
            places = itertools.product(cards, ["new-town", "new-town-weather"])
            new = [card.conditions[name][ALL] for card, name in places]
            measured = numbers.setdefault(model, {})[seed] = {}
            measured["new-town.success_rate"] = np.average(
                [it.success_rate for it in new], weights=[it.episodes for it in new]
            )
            if lit := [it for it in cards if it.lights_met]:
                measured["everywhere.red_light_rate"] = np.average(
                    [it.red_light_rate for it in lit], weights=[it.lights_met for it in lit]
                )
    return compare(numbers, "mta")


if __name__ == "__main__":
    study, result = town.run(STUDIES["paper"], __doc__)
    if result.page:
        suites, tables = [], []
        for measure in study.measures[1:]:  # Every episode is driven, so this only reads results.
            cards = {
                model: {seed: jaxdrive.benchmark(it, **vars(measure)) for seed, it in runs.items()}
                for model, runs in result.runs.items()
            }
            suites.append(cards)
            tables.append(by_task(f"{measure.suite}, success", cards, "success_rate"))
            tables.append(by_task(f"{measure.suite}, red lights run", cards, "red_light_rate"))
        tables += dataclasses.replace(result, metrics=claims(suites)).tables()
        for name, form in [("paper.md", markup.markdown_table), ("paper.tex", markup.latex_table)]:
            write_text(result.folder / name, "\n\n".join(map(form, tables)) + "\n")
        print(*(it.as_text() for it in tables), sep="\n\n")
