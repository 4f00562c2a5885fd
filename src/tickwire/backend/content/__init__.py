"""Signed versions of a folder, on The Update Framework.

A repository is static files: TUF's metadata, and each file under `files/` by its SHA-256.
"""
