import pytest
import torch

from rlrun.config.layers.catalog import BUILT_IN
from rlrun.config.parsing.yaml_files import read_yaml
from rlrun.config.structuring import read_network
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


@pytest.mark.parametrize("name", ["small", "pooled", "nature", "impala", "grid"])
def test_each_shipped_network_sees_every_pixel_of_any_image(name):
    config = read_network(read_yaml(BUILT_IN / f"network/{name}.yaml"))
    for shape in [(side, 83 - side, 1) for side in range(36, 48)]:
        generator = torch.Generator().manual_seed(0)
        stack = ConvStack(config, ArraySpec(shape), generator)
        for layer in stack.modules():
            if isinstance(layer, torch.nn.Conv2d):
                layer.weight.detach().abs_()  # so that no ReLU hides a pixel
        rows, columns = torch.eye(shape[0])[:, :, None, None], torch.eye(shape[1])[:, None, :, None]
        for lines in (rows, columns):
            assert stack(lines.expand(-1, *shape)).any(1).all(), shape


def test_training_warns_when_the_strides_leave_out_much_of_the_image(cli):
    words = "train", *tiny("Lamp"), *NO_EXTRAS, "steps=8", "network.channels=[4]", "network.kernels=[2]"
    assert "the network sees 25% of" in cli(*words, "network.strides=[4]").err
    assert "the network sees" not in cli(*words, "network.strides=[2]").err
