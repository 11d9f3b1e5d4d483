"""Saliency methods: pure functions of one frame, for any JAX model."""

from jaxdrive.saliency.vbp import visual_backprop

__all__ = ["visual_backprop"]
