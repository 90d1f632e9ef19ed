"""A placeholder for SGLang's compiled kernels, which have no CPU build on PyPI.

SGLang imports many of them and, with its plain torch attention, calls one. So any submodule or name
can be imported, and a call of one raises.
"""

import sys
from importlib.machinery import ModuleSpec

import torch

__path__ = []


def _placeholder(name):
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*_, **__):
        raise NotImplementedError(f"sgl_kernel's {name} is only a placeholder")

    return missing


__getattr__ = _placeholder


class _Submodules:
    @classmethod
    def find_spec(cls, name, *_):
        # SGLang computes with the types of this module at import, but can do without it.
        if name.startswith("sgl_kernel.") and name != "sgl_kernel.scalar_type":
            return ModuleSpec(name, cls, is_package=True)
        return None

    @staticmethod
    def create_module(_):
        return None

    @staticmethod
    def exec_module(module):
        module.__getattr__ = _placeholder


sys.meta_path.append(_Submodules)


@torch.library.custom_op("sgl_kernel::murmur_hash32_cpu", mutates_args=())
def _noise(seeds: torch.Tensor, positions: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """Uniform bits for seeded sampling. They depend on what the real hash does, but are others."""
    keys = map(hash, zip(seeds.tolist(), positions.tolist(), strict=True))
    generators = (torch.Generator().manual_seed(key) for key in keys)
    return torch.stack([torch.randint(1 << 32, columns.shape, generator=it) for it in generators])
