"""The parts of the trial in `faults.py`."""
