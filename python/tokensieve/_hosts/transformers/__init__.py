"""Adapters for the libraries that run models. They hold no grammar logic."""
