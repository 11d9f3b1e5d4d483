"""What the results of `audit`, `probe`, `analyse` and `knockout` have in common."""

import dataclasses
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxdrive.core.results import Table


@dataclasses.dataclass(frozen=True, kw_only=True)
class Finding:
    target: str
    scope: str  # which frames, in words
    frames: int
    stretches: int  # of driving, which the intervals resample
    verdict: tuple[str, ...]
    folder: Path
    warnings: list[str]

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def thoroughness(self) -> int:
        return self.frames

    @property
    def basis(self) -> str:
        return (
            f"{self.frames:,} frames. Brackets hold 95 % intervals, from resampling "
            f"{self.stretches:,} stretches of them."
            if self.stretches > 1
            else f"Frames: {self.frames:,}, in one stretch, which gives no intervals."
        )

    def tables(self) -> Iterator[Table]:
        raise NotImplementedError

    def as_text(self) -> str:
        verdict = (
            textwrap.fill(it, 100, initial_indent="- ", subsequent_indent="  ")
            for it in self.verdict
        )
        tables = (it.as_text() for it in self.tables())
        head = f"{self.title}\n{self.basis}\nKept in {self.folder}"
        return "\n\n".join([head, *tables, "\n".join(["Verdict", *verdict])])


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
