"""Fits the verifier's weights. `python -m training --help` says how."""
