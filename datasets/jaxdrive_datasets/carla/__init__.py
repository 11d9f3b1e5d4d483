"""Readers of CARLA recordings, and the codes that its versions use."""
