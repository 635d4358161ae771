import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from imageio_ffmpeg import read_frames
from PIL import Image, ImageGrab

from rlrun.video.overlay import HEADER_HEIGHT, PANEL_WIDTH
from tests.helpers import NO_EXTRAS, finish, spawn, tiny, wait_until


def decode(path):
    meta, *frames = read_frames(str(path))
    width, height = meta["size"]
    return meta, np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in frames])


def test_a_video_has_a_frame_for_the_start_and_for_each_step(cli):
    (video,) = cli("record", *tiny("Scripted"), "agent=random", "--json").json["videos"]
    meta, frames = decode(video["path"])
    assert (video["return"], video["length"], len(frames)) == (5, 5, 6)
    assert frames[:, 100, 100, 0] == pytest.approx([0, 40, 80, 120, 160, 200], abs=3)
    assert (meta["codec"], meta["pix_fmt"][:7], meta["fps"]) == ("h264", "yuv420p", 10)
    assert np.abs(np.diff(frames[:, :HEADER_HEIGHT].astype(int), axis=0)).max((1, 2, 3)).min() > 100


@pytest.mark.parametrize(
    ("env", "details", "size", "fps"),
    [
        ("take_cover", False, (640, 480), 17.5),
        ("defend_the_line", True, (640, 480), 17.5),
        ("pong", True, (480, 630), 15),
    ],
)
def test_real_games_are_filmed_large_in_colour_and_at_their_speed(cli, env, details, size, fps):
    words = f"env={env}", "agent=random", "record.max_steps=12", f"record.details={details}", "--json"
    meta, frames = decode(cli("record", *words).json["videos"][0]["path"])
    assert (meta["size"], meta["fps"], len(frames)) == (
        (size[0] + details * PANEL_WIDTH, size[1] + HEADER_HEIGHT),
        fps,
        13,
    )
    assert np.ptp(frames[-1, HEADER_HEIGHT:, : size[0]], axis=-1).max() > 30


def test_recordings_are_the_evaluations_games_and_never_overwrite(cli):
    cli(
        "train",
        "env=cartpole",
        "steps=1",
        "eval.episodes=2",
        "record.max_steps=20",
        "record.every=1",
        "run_dir=run",
    )
    evaluated = cli("eval", "run", "eval.max_steps=20", "--json").json["evaluations"][0]["cells"][0][
        "episodes"
    ]
    for _ in range(2):
        videos = cli("record", "run", "record.episodes=2", "--json").json["videos"]
        assert [(each["seed"], each["return"]) for each in videos] == [
            (each["seed"], each["return"]) for each in evaluated
        ]
    assert sorted(path.name[:3] for path in Path("run/videos").iterdir()) == [
        "001",
        "002",
        "003",
        "004",
        "tra",
    ]


def test_png_frames_and_an_env_that_only_shows_its_observation(cli):
    (video,) = cli("record", *tiny("Lamp"), "agent=random", "record.format=png", "--json").json["videos"]
    frames = sorted(Path(video["path"]).iterdir())
    assert len(frames) == 11
    assert (np.asarray(Image.open(frames[-1])) == (200, 0, 0)).all(-1).mean() > 0.4


def test_an_env_with_nothing_to_record(cli):
    assert "No video" in cli("train", *tiny("Walk"), "steps=1", "eval.episodes=0").err
    assert "cannot be recorded" in cli("record", "--trust", status=2).err


def test_watch_without_a_display(cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    cli("train", "env=cartpole", "steps=1", *NO_EXTRAS)
    assert "needs a display" in cli("record", "--watch", status=2).err


@pytest.mark.skipif(not shutil.which("Xvfb") and not os.environ.get("CI"), reason="Xvfb is not installed")
def test_watch_shows_the_game_in_a_window():
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"], stdout=subprocess.PIPE, text=True
    )
    try:
        display = f":{server.stdout.readline().strip()}"
        words = *tiny("Lamp"), "agent=random", "record.episodes=10", "--watch", "--json"
        process = spawn("record", *words, env={"DISPLAY": display})
        wait_until(
            lambda: (np.asarray(ImageGrab.grab(xdisplay=display)) == (200, 0, 0)).all(-1).sum() > 50_000, 60
        )
        assert [video["path"] for video in finish(process).json["videos"]] == [None] * 10
        assert not list(Path().iterdir())
    finally:
        server.terminate()
        server.wait()
