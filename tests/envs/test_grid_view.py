import gymnasium
import numpy as np
import pytest
from minigrid.envs import EmptyEnv

from rlrun.envs.gym.config import GymConfig
from rlrun.envs.gym.grid_view import quicken_view


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("MiniGrid-MultiRoom-N6-v0", {}),
        ("MiniGrid-KeyCorridorS3R3-v0", {}),
        ("MiniGrid-ObstructedMaze-2Dlhb-v1", {"agent_view_size": 9}),
        ("MiniGrid-DoorKey-5x5-v0", {"agent_view_size": 3}),
        ("MiniGrid-Dynamic-Obstacles-8x8-v0", {}),
        ("MiniGrid-LavaCrossingS9N2-v0", {"agent_view_size": 13}),
        ("MiniGrid-Fetch-8x8-N3-v0", {}),
        ("BabyAI-BossLevel-v0", {}),
    ],
)
def test_the_view_is_minigrids_own(name, kwargs):
    ours, theirs = GymConfig(id=name, kwargs=kwargs).make(), gymnasium.make(name, **kwargs)
    assert "gen_obs" in vars(ours.unwrapped)
    rng = np.random.default_rng(0)
    for seed in range(8):
        results = ours.reset(seed=seed), theirs.reset(seed=seed)
        for action in rng.choice([0, 1, 2, 2, 2, 3, 4, 5], 100):
            np.testing.assert_equal(*results)
            if any(results[0][2:4]):
                break
            results = ours.step(action), theirs.step(action)


def test_a_subclass_keeps_its_own_view():
    class Blind(EmptyEnv):
        def gen_obs_grid(self, agent_view_size=None):
            grid, seen = super().gen_obs_grid(agent_view_size)
            return grid, ~seen

    quicken_view(env := Blind())
    assert not env.reset(seed=0)[0]["image"].any()
