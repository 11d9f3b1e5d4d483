"""Ablation studies: variants of a recipe, each trained with several seeds, and compared."""

from jaxdrive.studies.measures import Audited, ClosedLoop, Offline
from jaxdrive.studies.study import Study, changing

__all__ = ["Audited", "ClosedLoop", "Offline", "Study", "changing"]
