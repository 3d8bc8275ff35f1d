"""Errors, storage, JIT compilation and the types that several packages share."""
