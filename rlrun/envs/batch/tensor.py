"""A vector env that gives and takes tensors, as simulators on a GPU do."""

from collections.abc import Mapping
from typing import Any

import torch

from rlrun.core.arrays import on_host
from rlrun.core.records import Observation
from rlrun.envs.batch.vector import VectorBatch
from rlrun.envs.config import EnvConfig
from rlrun.envs.spaces.masks import mask_in
from rlrun.envs.spaces.nested import assembled, part_at
from rlrun.envs.spaces.tensors import ActionWriter, PartReader


class TensorBatch(VectorBatch):
    """With `on_its_device`, its observations and steps hold tensors. Otherwise they hold arrays."""

    def __init__(self, config: EnvConfig, num_envs: int, on_its_device: bool) -> None:
        super().__init__(config, num_envs)
        self._handed_over: Any = (lambda tensor: tensor) if on_its_device else on_host
        self._device = device = torch.device(self.spec.tensors_on or "cpu")
        self._place = self._everyone = torch.ones(num_envs, 1, dtype=torch.bool, device=device)
        self._readers = {
            key: (path, PartReader(recipe, device)) for key, (path, recipe) in self._codec.recipes().items()
        }
        self._writer = ActionWriter(self._envs.single_action_space, config.revision, device)

    def _for_env(self, action: Any) -> Any:
        rows = torch.as_tensor(action).to(self._device).reshape(self.num_envs, -1)
        return assembled(self._envs.single_action_space, self._writer(rows))

    def _column(self, values: Any) -> Any:
        if isinstance(values, int):
            return values
        return self._handed_over(torch.as_tensor(values).to(self._device, torch.float32).reshape(-1, 1))

    def _read(self, obs: Any, info: Mapping[str, Any]) -> Observation:
        """It copies, since these simulators write each step into the same tensors."""
        arrays = {}
        for key, (path, read) in self._readers.items():
            dtype = getattr(torch, self.spec.observation[key].dtype.name)
            arrays[key] = read(part_at(obs, path).detach()).to(dtype, copy=True)[:, None]
        legal = self._everyone[..., None].repeat(1, 1, self.spec.num_actions)
        if (mask := mask_in(info, obs if self.spec.mask_in_observation else None)) is not None:
            given = torch.as_tensor(mask).to(self._device).bool().reshape(self.num_envs, 1, -1)
            for group in self.spec.actions.groups:  # an episode's last observation may allow nothing
                legal[..., group] = given[..., group] | ~given[..., group].any(-1, keepdim=True)
        return Observation(arrays, legal, self._everyone.clone()).map(self._handed_over)
