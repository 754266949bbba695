"""Fits the weights of the verifier and the screener. `python -m training --help` says how."""
