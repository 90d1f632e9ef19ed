"""A vLLM platform for tests: vLLM's own CPU runner, with plain torch in place of its kernels.

The wheel on PyPI has no CPU kernels. None of those that are replaced here touches a mask.
"""

import os

_SETTINGS = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "TORCHDYNAMO_DISABLE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


def register():
    os.environ.update(_SETTINGS)
    return "plain_cpu.platform.Platform"
