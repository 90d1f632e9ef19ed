"""Adapters for the libraries and servers that run a model themselves.

An adapter only translates. A `Guard` follows one output, and a `Batch` finds the guard of each row
for a host that shows nothing but token ids.
"""
