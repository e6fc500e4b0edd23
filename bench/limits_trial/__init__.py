"""The parts of the trial in `limits.py`."""
