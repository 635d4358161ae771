import numpy as np
import pytest
from gymnasium import spaces

from rlrun.envs.spaces import ObservationCodec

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


def test_an_image_of_floats_is_warned_of():
    (warning,) = ObservationCodec(spaces.Box(0, 1, (3, 64, 64))).warnings()
    assert "3×64×64, float32" in warning
    assert not ObservationCodec(spaces.Dict(image=CHW, state=spaces.Box(0, 1, (2, 100)))).warnings()
