"""For the API reference: gives the stubs in `_native.pyi` the docstrings that Rust has for them."""

import inspect

import griffe

from tokensieve import _native


class NativeDocstrings(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        if pkg.name == "tokensieve":
            _copy_docstrings(_native, pkg["_native"])


def _copy_docstrings(built: object, stub: griffe.Object) -> None:
    for name, member in stub.members.items():
        if isinstance(member, griffe.Object) and hasattr(built, name):
            if text := inspect.getdoc(getattr(built, name)):
                member.docstring = griffe.Docstring(text, parent=member)
            _copy_docstrings(getattr(built, name), member)
