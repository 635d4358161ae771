"""Finding sprites and redrawing them, on frames with known answers."""

import pytest
import torch

from rlrun.core.records import ArraySpec
from rlrun.networks.world.config import ModelConfig
from rlrun.networks.world.scenery import Scenery, gathered
from rlrun.networks.world.sprites import SpritePredictor

STACKED = ArraySpec((30, 40, 4), frames=4)


def stills(part, *rows):
    """Stacks of grey 50, in whose frames each row's {(y, x): level} stands still."""
    images = torch.full((len(rows), *part.shape), 50, dtype=torch.uint8)
    for image, pixels in zip(images, rows, strict=True):
        for place, level in pixels.items():
            image[place] = level
    return images


def scenery_of(part=STACKED):
    scenery = Scenery(part)
    scenery.fit_background(stills(part, {}, {}, {(3, 3): 255}))
    return scenery


def centres(sprites):
    return list(zip(sprites.row.tolist(), sprites.y.tolist(), sprites.x.tolist(), strict=True))


def test_the_background_is_the_median_and_is_set_once():
    scenery = scenery_of()
    scenery.fit_background(stills(STACKED, {(0, 0): 9}))
    assert (scenery.background == 50).all()


def test_each_thing_is_one_sprite_at_its_middle_and_the_strongest_are_kept():
    paddle = {(y, 30): 120 for y in range(10, 15)}
    images = stills(STACKED, paddle | {(0, 0): 10, (20, 8): 200, (25, 20): 55}, {}, {(29, 39): 250})
    assert centres(scenery_of().find(images, 9)) == [(0, 20, 8), (0, 12, 30), (0, 0, 0), (2, 29, 39)]
    assert centres(scenery_of().find(images, 1)) == [(0, 20, 8), (2, 29, 39)]


def test_a_ball_that_touches_a_paddle_keeps_a_window_of_its_own():
    paddle = {(y, x): 110 for y in range(10, 19) for x in (30, 31)}
    assert (0, 11, 29) in centres(scenery_of().find(stills(STACKED, paddle | {(11, 29): 170}), 9))


def test_what_seldom_changes_is_a_sprite_only_when_it_has_just_changed():
    scenery, score = scenery_of(), stills(STACKED, *[{(2, 5): 200}] * 50)
    scenery.count_changes(score, score[..., -1:])
    score[1, ..., :-1] = 50
    assert centres(scenery.find(score[:2], 9)) == [(1, 2, 5)]


@pytest.mark.parametrize("seed", range(5))
def test_each_moving_pixel_in_a_window_belongs_to_its_nearest_sprite_alone(seed):
    covered = torch.rand(3, 30, 40, generator=torch.Generator().manual_seed(seed)) < 0.03
    images = stills(STACKED, {}, {}, {}).masked_fill(covered[..., None], 200)
    sprites = scenery_of().find(images, 6)
    owners = torch.bincount(sprites.pixels[sprites.owned], minlength=covered.numel())
    in_a_window = torch.bincount(sprites.pixels.flatten(), minlength=covered.numel()) > 0
    assert owners.tolist() == (covered.flatten() & in_a_window).tolist()
    for index, (row, y, x) in enumerate(centres(sprites)):
        for number in sprites.pixels[index, sprites.owned[index]].tolist():
            py, px = divmod(number % 1200, 40)
            rivals = [
                (a, b) for r, a, b in centres(sprites) if r == row and max(abs(a - py), abs(b - px)) <= 9
            ]
            assert (y - py) ** 2 + (x - px) ** 2 == min((a - py) ** 2 + (b - px) ** 2 for a, b in rivals)


def test_gathering_is_indexing():
    table, numbers = torch.arange(12).view(4, 3), torch.tensor([[3, 0], [3, 1]])
    assert gathered(table, numbers).equal(table[numbers])


@pytest.mark.parametrize("part", [STACKED, ArraySpec((30, 40, 3)), ArraySpec((30, 40, 6), frames=2)])
@pytest.mark.parametrize("rows", [[{}], [{(0, 38): 200}, {}, {(9, 9): 10}]], ids=["empty", "with sprites"])
def test_a_sprite_is_wiped_out_and_drawn_within_its_frame(part, rows):
    predictor = SpritePredictor(ModelConfig(sprites=4, hidden=8), part, 2, torch.Generator().manual_seed(0))
    predictor.scenery.fit_background(stills(part, {}))
    wiping, drawing = (layer.bias.detach() for layer in predictor.exit)
    wiping.fill_(50)
    drawing.view(19, 19, -1)[9 + 1, 9 + 2] = 1  # 32 grey levels, one down and two to the right
    drawing.view(19, 19, -1)[9, 9 - 1] = 0.1  # too faint to be kept

    summary, encoded = predictor.encode(stills(part, *rows), torch.zeros(len(rows), 2))
    predicted = predictor.decode(summary, encoded)
    expected = stills(part, *({(y + 1, x + 2): 82 for y, x in row if x + 2 < 40} for row in rows))
    assert predictor.bounded(predicted).equal(expected[..., -part.frame_channels :])
    predictor.loss(predicted, expected[..., -part.frame_channels :]).sum().backward()


def test_only_a_change_inside_a_window_is_within_reach():
    predictor = SpritePredictor(
        ModelConfig(sprites=4, hidden=8), STACKED, 2, torch.Generator().manual_seed(0)
    )
    predictor.scenery.fit_background(stills(STACKED, {}))
    predictor.exit[1].bias.detach().fill_(0.01)
    images = stills(STACKED, {(10, 10): 200})
    predicted = predictor.decode(*predictor.encode(images, torch.zeros(1, 2)))
    real, near = (stills(STACKED, {(10, 19): 200} | far)[..., -1:] for far in ({(10, 20): 200}, {}))
    assert predictor.within_reach(images, predicted, real).equal(near)
