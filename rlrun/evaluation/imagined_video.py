"""The second video of a planner: the real game, broken off now and then for what it imagined."""

from rlrun.agents.imagination import are_legal
from rlrun.core.planning import Model, Plan
from rlrun.core.records import Array
from rlrun.video.action_bars import action_name
from rlrun.video.encoder import FrameSink
from rlrun.video.overlay import Banner, Overlay, Tally, seen_frames


class ImaginedVideo:
    def __init__(self, model: Model, sink: FrameSink, every: int) -> None:
        self.sink = sink
        self._model = model
        self._every = every
        self._overlay = Overlay(model.spec.actions)
        self._steps_to_wait = 0

    def add(self, picture: Array, tally: Tally, new_plan: Plan | None) -> None:
        """A real frame, and if it is time, the best line after the worst option and after the chosen one."""
        self.sink.write(self._overlay.draw(picture, tally, banner=Banner("real", imagined=False)))
        if new_plan and self._steps_to_wait <= 0:
            self._steps_to_wait = self._every
            others = [option for option in new_plan.lines if option != new_plan.chosen]
            if others:
                self._show(new_plan, min(others, key=new_plan.values.__getitem__), "rejected", tally)
            self._show(new_plan, new_plan.chosen, "chosen", tally)
        self._steps_to_wait -= 1

    def _show(self, plan: Plan, option: int, verdict: str, tally: Tally) -> None:
        model, spec, line = self._model, self._model.spec, plan.lines[option]
        name = action_name(spec.actions, plan.options[option])
        banner = Banner(f"imagined: {name}, value {plan.values[option]:.2f}, {verdict}", imagined=True)
        model.copy([plan.root], [line.seed])
        for action in line.actions[:, None, None]:
            # Without foresight, a tree's line is drawn anew and may go another way.
            if not are_legal(spec.actions, action, model.observation.action_mask)[0]:
                return
            step = model.step(action)
            tally = tally.after(step.reward.item())
            picture = model.picture() if spec.can_render else seen_frames(spec, model.observation)[-1]
            self.sink.write(self._overlay.draw(picture, tally, banner=banner))
            if step.terminal.item() or step.last.item():
                return
