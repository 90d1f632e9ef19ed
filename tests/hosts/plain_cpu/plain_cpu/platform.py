import os

from vllm.platforms.cpu import CpuPlatform
from vllm.platforms.interface import CpuArchEnum


class Platform(CpuPlatform):
    @classmethod
    def get_cpu_architecture(cls):
        # On x86 vLLM wants triton-cpu. Elsewhere it has a runner that needs no Triton.
        return CpuArchEnum.OTHER

    @classmethod
    def import_kernels(cls):
        pass

    @classmethod
    def pre_register_and_update(cls, parser=None):
        # vLLM would import itself again in a subprocess, only to look at this class.
        from vllm import ModelRegistry
        from vllm.model_executor.models.llama import LlamaForCausalLM

        ModelRegistry.register_model("LlamaForCausalLM", LlamaForCausalLM)

    @classmethod
    def check_and_update_config(cls, vllm_config):
        scheduler, parallel = vllm_config.scheduler_config, vllm_config.parallel_config
        is_async, executor = scheduler.async_scheduling, parallel.distributed_executor_backend
        start_method = os.environ.get("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        super().check_and_update_config(vllm_config)
        # As on a GPU: the next step is scheduled early, and the worker is in the engine's process.
        scheduler.async_scheduling, parallel.distributed_executor_backend = is_async, executor
        os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = start_method
        parallel.worker_cls = "plain_cpu.worker.CPUWorker"
        vllm_config.compilation_config.custom_ops = ["none"]
        vllm_config.kernel_config.enable_jit_warmup = False
