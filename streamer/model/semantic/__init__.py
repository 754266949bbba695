"""The default method: the screener and the verifier, what labels add to them, and the words that they teach."""
