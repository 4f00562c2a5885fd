"""Bytes, bits, the entropy coder and the predictors. Knows nothing of games."""
