"""Which device a run's networks live on."""

import re

from rlrun.config.schema import Config
from rlrun.core.errors import UsageError, nearest_match

# A dense network with fewer weights spends its time in calls and transfers, which a GPU only adds to.
_SMALL_NETWORK = 250_000


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        hint = nearest_match(name.replace("gpu", "cuda"), ["auto", "cpu", "cuda", "mps"])
        raise UsageError(f"device={name} is not allowed.{hint}\nAllowed: auto, cpu, cuda, cuda:N, mps.")


def check_device(name: str) -> None:
    """That this machine has it."""
    if name in ("auto", "cpu"):
        return
    import torch

    count = int(torch.backends.mps.is_available()) if name == "mps" else torch.cuda.device_count()
    if int(name.partition(":")[2] or 0) >= count:
        raise UsageError(
            f"device={name} needs {'an Apple' if name == 'mps' else 'a'} GPU, and torch {torch.__version__} "
            f"sees {count}. Use device=cpu or device=auto."
        )


def set_up_torch(config: Config) -> str:
    """Returns the device that `config.device` stands for."""
    import torch

    torch.set_num_threads(config.threads or 1)
    torch.backends.cudnn.deterministic = True
    if config.device != "auto":
        return config.device
    if (device := config.env.spec.tensors_on) and device != "cpu":
        return device
    return "cuda" if _is_worth_a_gpu(config) and torch.cuda.is_available() else "cpu"


def _is_worth_a_gpu(config: Config) -> bool:
    spec, network = config.played_env.spec, config.network
    return bool(spec.image_keys or network.encoder) or network.estimate_floats(spec)[0] >= _SMALL_NETWORK
