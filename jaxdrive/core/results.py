"""How a command's result marks what its text and JSON leave out."""

import dataclasses
from typing import Any


def optional() -> Any:
    """A field that is left out while it is None, as the score of an untrained output is."""
    return dataclasses.field(default=None, metadata={"optional": True})


def shown_fields(result: Any) -> dict[str, Any]:
    """Arrays, which results keep out of their repr, are for Python callers alone."""
    fields = ((it, getattr(result, it.name)) for it in dataclasses.fields(result) if it.repr)
    return {it.name: x for it, x in fields if x is not None or not it.metadata.get("optional")}
