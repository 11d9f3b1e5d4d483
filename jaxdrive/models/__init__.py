"""Flax modules. They know nothing of devices, datasets or saliency."""
