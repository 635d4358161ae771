import pytest
import torch

from rlrun.networks import support
from rlrun.networks.support import Support


def test_a_backup_keeps_the_mean_and_clips_what_lies_beyond_the_atoms():
    atoms = Support(21, 10)
    logits = torch.randn(4, 21, generator=torch.Generator().manual_seed(0))
    earned, discount = torch.tensor([0.3, -2.5, 30, -30]), torch.tensor([0.9, 0, 0.9, 0.9])
    chances = atoms.backed_up(logits.softmax(1), earned, discount)
    assert chances.sum(1).tolist() == pytest.approx([1] * 4)
    expected = [0.3 + 0.9 * float(atoms.mean(logits[0])), -2.5, 10, -10]
    assert (chances @ atoms.atoms).tolist() == pytest.approx(expected, abs=1e-5)
    assert chances[1, 7:9].tolist() == pytest.approx([0.5, 0.5])


def test_a_gpu_shares_the_chances_out_as_a_cpu_does():
    chances, place = torch.rand(2, 8, 11, generator=torch.Generator().manual_seed(0))
    place = (14 * place - 2).clamp(0, 10)
    assert torch.allclose(
        support._spread_densely(chances, place), support._scattered(chances, place), atol=1e-6
    )
