"""The `tickwire` command, the lab and the benchmarks."""
