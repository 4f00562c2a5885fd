"""A strategy for 64-bit integers that favours small ones, and those at the codecs' limits."""

from hypothesis import strategies as st

EDGES = [0, 1, 2**30, 2**53, 2**62, 2**63 - 1, -(2**63)]
ints = st.integers(-(2**63), 2**63 - 1) | st.sampled_from(EDGES) | st.integers(-300, 300)
