"""Adapters for the libraries and servers that run a model themselves."""
