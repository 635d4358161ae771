import numpy as np
import pytest
from gymnasium import spaces

from rlrun.envs.preprocessing import AreaResize, draw_noops
from rlrun.envs.spaces.observations import ObservationCodec


@pytest.mark.parametrize(
    ("source", "target"),
    [((120, 160), (48, 64)), ((210, 160), (84, 84)), ((210, 160), (64, 64)), ((25, 16), (7, 16))]
    + [((210, 160), (side, side)) for side in (17, 67, 96, 128)],
)
def test_resize_is_the_exact_area_mean(source, target):
    frame = np.random.default_rng(0).integers(256, size=source, dtype=np.uint8)
    rows = frame.repeat(target[0], 0).reshape(target[0], source[0], -1).sum(1, dtype=np.int64)
    sums = rows.repeat(target[1], 1).reshape(*target, source[1]).sum(2)
    area = source[0] * source[1]
    assert (AreaResize(source, target)(frame) == (2 * sums + area) // (2 * area)).all()


def test_noops_cover_one_to_the_limit():
    rng = np.random.default_rng(0)
    assert {draw_noops(rng, {"max_noops": 4}, 30) for _ in range(200)} == {1, 2, 3, 4}
    assert draw_noops(rng, {"max_noops": 0}, 30) == 0


@pytest.mark.parametrize(
    ("shape", "channels_last"),
    [
        ((20, 24), lambda image: image[:, :, None]),
        ((20, 24, 3), lambda image: image),
        ((3, 20, 24), lambda image: image.transpose(1, 2, 0)),
        ((2, 20, 24, 3), lambda image: image.transpose(1, 2, 0, 3).reshape(20, 24, 6)),
        ((7, 7, 3), lambda grid: grid.ravel()),
    ],
)
def test_images_in_every_layout(shape, channels_last):
    space = spaces.Box(0, 255, shape, np.uint8, seed=0)
    codec, image = ObservationCodec(space), space.sample()
    out = {"obs": np.zeros(codec.specs["obs"].shape, codec.specs["obs"].dtype)}
    codec.write(image, out)
    assert np.array_equal(out["obs"], channels_last(image))


def test_nested_and_discrete_observations():
    codec = ObservationCodec(
        spaces.Dict({"a": spaces.Tuple([spaces.Discrete(3, start=5), spaces.Box(0, 9, ())])})
    )
    out = {key: np.zeros(part.shape, part.dtype) for key, part in codec.specs.items()}
    codec.write({"a": (6, 4.0)}, out)
    assert {key: array.tolist() for key, array in out.items()} == {"a.0": [0, 1, 0], "a.1": [4]}
