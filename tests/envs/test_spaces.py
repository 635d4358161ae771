import numpy as np
import pytest
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.traits import Reading
from rlrun.envs.gym.config import GymConfig
from rlrun.envs.spaces.observations import ObservationCodec, codec_for

ONLY_THE_GRID = {"_target_": "gymnasium.wrappers.FilterObservation", "filter_keys": ["image"]}
CHW = spaces.Box(0, 255, (3, 32, 48), np.uint8)


@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (CHW, np.full((3, 32, 48), 0.5)),
        (CHW, np.zeros((32, 48, 3), np.uint8)),
        (spaces.Box(0, 255, (32, 48), np.uint8), np.zeros((48, 32), np.uint8)),
        (spaces.Discrete(4), -1),
        (spaces.Discrete(4, start=1), 0),
        (spaces.MultiDiscrete([2, 3]), np.array([2, 0])),
        (spaces.Discrete(4), 1.5),
        (spaces.Discrete(4), None),
        (spaces.MultiBinary(3), np.ones(1)),
        (spaces.Box(0, 1, (1,)), None),
        (spaces.Box(0, 1, (2,)), {"x": 0, "y": 0}),
    ],
)
def test_what_would_be_misread_is_refused(space, observation):
    with pytest.raises(ValueError, match=r"'eye' is .*, but its space is"):
        ObservationCodec(spaces.Dict(eye=space)).read({"eye": observation})


def test_a_right_value_of_another_type_is_read():
    space = spaces.Tuple([spaces.Box(0, 255, (16, 16, 1), np.uint8), spaces.MultiDiscrete([2, 3])])
    arrays = ObservationCodec(space).read((np.full((16, 16), 7, np.int64), [1, 2]))
    assert (arrays["0"] == 7).all()
    assert arrays["1"].tolist() == [0, 1, 0, 0, 1]


@pytest.mark.parametrize(
    ("space", "value", "level"),
    [
        (spaces.Box(0, 1, (3, 32, 48)), 0.2, 51),
        (spaces.Box(-1, 1, (32, 48, 3), np.float64), 0, 127.5),
        (spaces.Box(0, 1020, (3, 32, 48), np.uint16), 2, 0.5),
        (spaces.Box(-np.inf, np.inf, (3, 32, 48)), -2, -510),
    ],
)
def test_any_image_is_read_in_grey_levels_and_nothing_is_rounded(space, value, level):
    (image,) = ObservationCodec(space).read(np.full(space.shape, value, space.dtype)).values()
    assert (image.shape, image.dtype) == ((32, 48, 3), np.float32)
    assert image == pytest.approx(np.full(image.shape, level))


def test_what_may_be_an_image_and_is_read_as_a_vector_is_warned_of():
    (warning,) = ObservationCodec(
        spaces.Box(0, 1, (3, 64, 64)), reading=Reading(uint8_images_only=True)
    ).warnings()
    assert "3×64×64, float32" in warning
    (warning,) = ObservationCodec(spaces.Box(-np.inf, np.inf, (50, 20))).warnings()
    assert "finite bounds" in warning
    assert not ObservationCodec(spaces.Dict(image=CHW, state=spaces.Box(0, 1, (2, 100)))).warnings()


def test_text_is_left_out():
    codec = ObservationCodec(spaces.Dict(order=spaces.Text(9), place=spaces.Discrete(2)))
    assert list(codec.read({"order": "go", "place": 1})) == ["place"]
    assert ["'order' is text" in warning for warning in codec.warnings()] == [True]
    with pytest.raises(UsageError, match="nothing but text"):
        ObservationCodec(spaces.Text(9))


@pytest.mark.parametrize(
    ("wrappers", "shape"),
    [
        ([], (7, 7, 21)),
        (["minigrid.wrappers.FullyObsWrapper"], (5, 5, 21)),
        ([{"_target_": "minigrid.wrappers.ViewSizeWrapper", "agent_view_size": 3}], (3, 3, 21)),
        (["minigrid.wrappers.OneHotPartialObsWrapper"], (7, 7, 20)),
        (
            [ONLY_THE_GRID, {"_target_": "gymnasium.wrappers.FrameStackObservation", "stack_size": 2}],
            (7, 7, 42),
        ),
    ],
)
def test_minigrids_cells_are_one_hot(wrappers, shape):
    config = GymConfig(id="MiniGrid-DoorKey-5x5-v0", wrappers=wrappers)
    with config.make_wrapped() as env:
        observation = env.reset(seed=0)[0]
        grid = codec_for(env).read(observation)["image"]
    assert (grid.shape, config.family) == (shape, "grids")
    assert (grid.sum(-1) == 3 * round(shape[-1] / 21)).all()
    if shape[-1] == 21:
        codes = [part.argmax(-1) for part in np.split(grid, [11, 17], -1)]
        assert np.array_equal(np.stack(codes, -1), observation["image"])


def test_minigrids_pictures_are_no_grid():
    config = GymConfig(id="MiniGrid-DoorKey-5x5-v0", wrappers=["minigrid.wrappers.RGBImgPartialObsWrapper"])
    assert (config.spec.observation["image"].shape, config.family) == ((56, 56, 3), "pixels")


@pytest.mark.parametrize(
    ("name", "subfamily"),
    [("Hopper-v5", "mujoco"), ("BipedalWalker-v3", "box2d"), ("CarRacing-v3", None), ("Pendulum-v1", None)],
)
def test_an_engines_defaults_are_for_its_envs_with_vectors(name, subfamily):
    assert GymConfig(id=name).subfamily == subfamily
