"""The parts of the trial in `kills.py`."""
