"""Games that use the public API alone."""
