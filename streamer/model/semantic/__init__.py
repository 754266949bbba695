"""The default method: the verifier, what labels add to it, and the words that it teaches."""
