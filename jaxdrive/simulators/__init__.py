"""A small world to drive in, as pure JAX functions. docs/simulator.md describes it.

Axes are CARLA's: x forwards, y to the right and z up, so a right turn raises the yaw.
"""
