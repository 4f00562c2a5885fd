"""Workloads that measure Tickwire through a real server and client."""
