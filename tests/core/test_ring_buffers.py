import numpy as np
import pytest

from rlrun.core.ring_buffers import RingBuffer
from rlrun.runs.replay_files import ReplayFiles


@pytest.mark.parametrize("seed", range(8))
def test_each_kept_checkpoint_gets_its_rings_back_from_files_that_hold_each_row_once(tmp_path, seed):
    rng = np.random.default_rng(seed)
    capacities, keep = {"a/x": int(rng.integers(1, 40)), "b:y": 9}, int(rng.integers(1, 4))

    def new_rings():
        return {name: RingBuffer(capacity, (), np.int64) for name, capacity in capacities.items()}

    rings, files, saved = new_rings(), ReplayFiles(tmp_path), []
    for step in range(1, 40):
        for ring in rings.values():
            ring.append(np.arange(ring.count, ring.count + rng.integers(15)))  # a row is its own number
        saved.append((files.save(step, rings), {name: ring.count for name, ring in rings.items()}))
        files.prune(keep)
        for index, counts in saved[-keep:]:
            restored = new_rings()
            ReplayFiles(tmp_path).load(index, restored)
            for name, ring in restored.items():
                held = np.arange(max(counts[name] - capacities[name], 0), counts[name])
                assert (ring.count, ring.at(held).tolist()) == (counts[name], held.tolist())

    on_disk = []
    for path in tmp_path.glob("*.npz"):
        with np.load(path) as pieces:
            on_disk += [(key[-3:], row) for key in pieces for row in pieces[key].tolist()]
    assert len(on_disk) == len(set(on_disk))
    assert not (tmp_path / "step_20.npz").exists()
