"""Closed-loop driving: episodes, their rules and their scores, and recording an expert's."""
