import pytest
import torch

from rlrun.core.records import ArraySpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import ConvStack
from tests.helpers import NO_EXTRAS, tiny


@pytest.mark.parametrize(
    ("side", "kernels", "strides", "pool"),
    [
        (7, [4], [4], False),
        (23, [4, 4], [4, 2], False),
        (20, [2, 2], [3, 2], False),
        (19, [4, 3], [4, 1], True),
    ],
)
def test_the_share_seen_is_that_of_the_pixels_that_can_change_the_features(side, kernels, strides, pool):
    config = NetworkConfig(channels=[16] * len(kernels), kernels=kernels, strides=strides, max_pool=pool)
    image, generator = ArraySpec((side, side, 1)), torch.Generator().manual_seed(0)
    images = torch.randn(16, *image.shape, generator=generator, requires_grad=True)
    ConvStack(config, image, generator)(images).sum().backward()
    assert config._share_seen(image) == pytest.approx(images.grad.any(0).float().mean().item())


def test_training_warns_when_the_strides_leave_out_much_of_the_image(cli):
    words = "train", *tiny("Lamp"), *NO_EXTRAS, "steps=8", "network.channels=[4]", "network.kernels=[2]"
    assert "the network sees 25% of" in cli(*words, "network.strides=[4]").err
    assert "the network sees" not in cli(*words, "network.strides=[2]").err
