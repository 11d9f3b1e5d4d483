"""A study's files: tables for programs and papers, and a page."""

import logging
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure

from jaxdrive.auditing.intervals import Estimate
from jaxdrive.core.errors import InputError
from jaxdrive.core.storage import as_csv, replacing, write_text
from jaxdrive.pipeline.explain import default_method, store_maps
from jaxdrive.pipeline.inquiry import inquire
from jaxdrive.reporting import markup
from jaxdrive.reporting.embedding import picture_url, plot_url, template
from jaxdrive.reporting.forest import Line, forest
from jaxdrive.reporting.overlay import Scale, fitted, overlay
from jaxdrive.runs.maps import Maps
from jaxdrive.runs.run import Run
from jaxdrive.saliency.driver import is_signed
from jaxdrive.studies.cells import Cell
from jaxdrive.studies.measures import Numbers
from jaxdrive.studies.results import Ablation, scale_of, title_of

PAGE = "study.html"
_FRAMES, _SIDE = 5, 480

_log = logging.getLogger(__name__)


def publish(result: Ablation, numbers: Mapping[Cell, Numbers]) -> None:
    folder, tables = result.folder, list(result.tables())
    each = [
        {"variant": markup.for_spreadsheet(cell.variant), "seed": cell.seed}
        | {metric: measured.get(metric) for metric in result.metrics}
        for cell, measured in numbers.items()
    ]
    notes = [*result.warnings, result.basis]
    texts = {
        "cells.csv": as_csv(each),
        "results.csv": as_csv(list(_differences(result))),
        "results.md": "\n\n".join(
            [*map(markup.markdown_table, tables), *map(markup.markdown, notes)]
        ),
        "results.tex": "\n\n".join(map(markup.latex_table, tables)),
    }
    for name, text in texts.items():
        write_text(folder / name, text.rstrip("\n") + "\n")

    plot = _forest(result, numbers)
    with replacing(folder / "forest.pdf") as file:
        plot.savefig(file, format="pdf")
    firsts = {it.variant: it for it in reversed(list(numbers))}
    maps = [it for name in result.runs if (it := _maps_of(firsts[name]))]
    page = template("study").render(result=result, tables=tables, forest=plot_url(plot), maps=maps)
    write_text(folder / PAGE, page)


def _differences(result: Ablation) -> Iterator[dict[str, object]]:
    def columns(name: str, estimate: Estimate | None) -> dict[str, float | None]:
        low, high = (estimate and estimate.interval) or (None, None)
        return {
            name: estimate.value if estimate else None,
            f"{name}_low": low,
            f"{name}_high": high,
        }

    for metric, variants in result.metrics.items():
        for variant, it in variants.items():
            yield {
                "metric": metric,
                "variant": markup.for_spreadsheet(variant),
                "seeds": it.seeds,
                **columns("mean", it.mean),
                "pairs": it.pairs,
                **columns("difference", it.difference),
                "verdict": it.verdict,
            }


def _forest(result: Ablation, numbers: Mapping[Cell, Numbers]) -> Figure:
    """Of the differences; in a study of the base alone, of its means."""
    compares = any(it.difference for x in result.metrics.values() for it in x.values())
    panels: dict[str, list[Line]] = {}
    for metric, variants in result.metrics.items():
        values = {(it.variant, it.seed): x.get(metric, np.nan) for it, x in numbers.items()}
        for name, it in variants.items():
            if estimate := it.difference if compares else it.mean:
                points = [
                    value - (values.get((result.base, seed), np.nan) if compares else 0)
                    for (variant, seed), value in values.items()
                    if variant == name
                ]
                line = Line(name, estimate, points, it.verdict, scale_of(metric))
                panels.setdefault(title_of(metric), []).append(line)
    return forest(panels, f"difference from {result.base}" if compares else None)


def _maps_of(cell: Cell) -> dict[str, object] | None:
    """A few held-out frames under its maps, which its run keeps for the next time."""
    folder, model = cell.run.folder, cell.run.recipe.model
    try:
        method = default_method(Run.open(folder, model))
        with inquire(
            folder, None, target=None, where=(), limit=_FRAMES, model=model, hints=None, spaced=True
        ) as inquiry:
            maps = Maps(store_maps(inquiry, method).maps)
    except InputError as error:
        _log.warning(f"warning: The page has no maps of {cell.variant!r}. {error}")
        return None
    pictures = [
        overlay(
            fitted(cell.plan.dataset.image(row), _SIDE),
            raw,
            cell.run.view.crop,
            Scale.of_one(raw, is_signed(method)),
        )
        for row, raw in zip(inquiry.sample.rows.tolist(), maps.values(), strict=True)
    ]
    urls = [picture_url(it, "jpeg", quality=90) for it in pictures]
    return {"variant": cell.variant, "seed": cell.seed, "method": method, "pictures": urls}
