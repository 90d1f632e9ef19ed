"""vLLM's own worker, once the kernels are in place."""

import torch
from vllm import _cpu_ops
from vllm.v1.worker.cpu_worker import CPUWorker

from . import kernels

__all__ = ["CPUWorker"]

torch.ops._C.init_cpu_memory_env = lambda nodes: None
for name in kernels.__all__:
    setattr(_cpu_ops, name, getattr(kernels, name))
