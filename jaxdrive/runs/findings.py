"""What `audit`, `probe`, `analyse` and `knockout` found, kept in the run for its report."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pydantic

from jaxdrive.auditing.finding import Finding
from jaxdrive.core.errors import InputError
from jaxdrive.core.results import shown_fields
from jaxdrive.core.storage import digest, read_manifest, write_json
from jaxdrive.runs.run import Run

FORMAT = 1
MANIFEST = "finding.json"

_log = logging.getLogger(__name__)


def folder_for(run: Run, kind: type[Finding], *settings: object) -> Path:
    """Other settings get another folder, so a quick look never replaces a long one."""
    return run.folder / "findings" / f"{kind.__name__.lower()}-{digest(repr(settings))[:8]}"


def save(finding: Finding, weights: str) -> None:
    content = pydantic.TypeAdapter(type(finding)).dump_python(finding, mode="json")
    kept = {name: content[name] for name in shown_fields(finding) if name != "folder"}
    write_json(finding.folder / MANIFEST, {"format": FORMAT, "weights": weights, **kept})


def current[F: Finding](run: Run, kind: type[F], weights: str) -> list[F]:
    """Of those weights; and of findings with one title, the most thorough."""
    found = sorted(_stored(run, kind, weights), key=lambda it: it.thoroughness)
    return sorted({it.title: it for it in found}.values(), key=lambda it: it.title)


def _stored[F: Finding](run: Run, kind: type[F], weights: str) -> Iterator[F]:
    paths = (run.folder / "findings").glob(f"{kind.__name__.lower()}-*/{MANIFEST}")
    for path in sorted(paths, key=lambda it: it.stat().st_mtime):
        try:
            content = read_manifest(path, FORMAT) | {"folder": path.parent}
            if content.get("weights") == weights:
                yield pydantic.TypeAdapter(kind).validate_python(content)
        except InputError, pydantic.ValidationError:
            _log.warning(f"warning: The report leaves out {str(path)!a}, which it cannot read.")
