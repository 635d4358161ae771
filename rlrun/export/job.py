"""`rlrun export`: writes the file, once it has played as the agent itself does."""

import contextlib
import copy
import io
import json
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

from rlrun.core.errors import RlrunError, UsageError
from rlrun.core.records import Arrays
from rlrun.core.traits import Reading
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.masks import MASK, mask_in
from rlrun.envs.spaces.nested import key_of, leaves, part_at
from rlrun.envs.spaces.observations import ObservationCodec, codec_for
from rlrun.envs.state.normalizing import Statistics
from rlrun.envs.teams.observations import without_mask
from rlrun.evaluation.agent_source import AgentSource
from rlrun.evaluation.loaded import LoadedAgent
from rlrun.evaluation.loaded_team import LoadedTeam
from rlrun.export.greedy_policy import AGENT, MEMORY, NEXT_MEMORY, GreedyPolicy
from rlrun.runs.files import write_whole
from rlrun.runs.folder import EXPORT
from rlrun.system.surroundings import Surroundings

logger = logging.getLogger(__name__)

_STATISTICS = "observation_statistics"
_CHECKED_STEPS = 64
_NEAR_TIES = 1 / 32  # rounding may turn this share of the checked decisions the other way


@dataclass(frozen=True)
class _Moment:
    observation: Any
    mask: Any
    action: Any


def export(source: AgentSource, out: Path | None) -> dict[str, Any]:
    config = source.config
    if not (source.checkpoint and config.agent.uses_policy):
        raise UsageError("Only a trained policy can be exported, and this agent has none.")
    out = out or (source.run.path if source.run else Path()) / EXPORT
    if out.is_dir() or not out.parent.is_dir():
        raise UsageError(f"--out {out} must name a file in a folder that exists.")
    source.warn_of_changed_code()
    agent = (LoadedTeam if config.env.spec.team else LoadedAgent)(config, source.checkpoint)
    with Surroundings(), contextlib.closing(agent.make_env()) as env:
        name = env.possible_agents[0] if config.env.spec.team else None
        codec, action_space = _spaces_of(env, name, config.env.spec.reading)
        moments = _play(agent, env, name)
    assert agent.policy is not None
    module = GreedyPolicy(agent.policy, codec, action_space, any(each.mask is not None for each in moments))
    model = _as_onnx(module, statistics := config.env.spec.traits.statistics)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    wrong = _disagreements(session, module, codec, action_space, moments)
    if wrong > len(moments) * _NEAR_TIES:
        raise RlrunError(
            f"The ONNX model acts otherwise in {wrong} of {len(moments)} steps, and was not written."
            + " Does network.encoder draw random numbers when it acts, or mix its rows?"
            * bool(config.network.encoder)
        )
    write_whole(out, model)
    if statistics:
        logger.warning(
            f"{config.env.label} normalises its observations, so the model's inputs must be normalised too. "
            f"The mean and variance are in its metadata, as {_STATISTICS}."
        )
    inputs, outputs = (
        {each.name: {"shape": each.shape, "type": each.type[len("tensor(") : -1]} for each in ends}
        for ends in (session.get_inputs(), session.get_outputs())
    )
    checked = {"steps": len(moments), "equal": len(moments) - wrong}
    return {"file": str(out), "step": source.step, "inputs": inputs, "outputs": outputs, "checked": checked}


def _spaces_of(env: Any, name: Any, reading: Reading) -> tuple[ObservationCodec, Any]:
    if name is None:
        return codec_for(env, reading), env.action_space
    own = env.observation_space(name), env.action_space(name)
    if any((env.observation_space(other), env.action_space(other)) != own for other in env.possible_agents):
        raise UsageError(
            "This team's agents differ in their spaces, and one ONNX file has one shape for each input. "
            "rlrun.load plays such a team."
        )
    return ObservationCodec(without_mask(own[0]), False, reading), own[1]


def _play(agent: LoadedAgent, env: Any, name: Any) -> list[_Moment]:
    """The start of one greedy episode. In a team, as the agent `name` meets it."""
    moments, (observation, info) = list[_Moment](), env.reset(seed=agent.config.env.spec.allowed_seed(0))
    while len(moments) < _CHECKED_STEPS and (name is None or name in env.agents):
        if name is None:
            action = agent.act(observation, temp=0, action_mask=mask_in(info))
            moments.append(copy.deepcopy(_Moment(observation, mask_in(info), action)))
        else:
            action = agent.act({each: observation[each] for each in env.agents}, temp=0, action_mask=info)
            mask = mask_in(observation[name], info.get(name))
            moments.append(copy.deepcopy(_Moment(observation[name], mask, action[name])))
        observation, _, terminated, truncated, info = env.step(action)
        if name is None and (terminated or truncated):
            break
    return moments


def _as_onnx(module: GreedyPolicy, statistics: Statistics) -> bytes:
    examples = tuple(
        torch.from_numpy(np.zeros((2, *shape), dtype)) for shape, dtype in module.inputs.values()
    )
    shapes = (({0: torch.export.Dim("rows")},) * len(examples),)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it remarks on packages that are not needed
    try:
        # When tracing fails, torch prints its graph so far.
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stderr(io.StringIO()),
            torch.no_grad(),
        ):
            # Apart, because torch.onnx would go on in silence with a fixed number of rows.
            traced = torch.export.export(module.eval(), examples, dynamic_shapes=shapes)
            program = torch.onnx.export(
                traced,
                input_names=list(module.inputs),
                output_names=module.outputs,
                dynamic_shapes=shapes,
                verbose=False,
            )
    except RuntimeError as error:
        rules = "Your encoder must not branch on a tensor's values, and must count its rows with x.size(0), "
        rules = f"{rules}not len(x). " if module.policy.encoder.own else ""
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise RlrunError(f"torch cannot export this network. {rules}{cause}") from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the user's paths
    if statistics:
        model.metadata_props.add(key=_STATISTICS, value=json.dumps(statistics))
    return model.SerializeToString()


def _disagreements(
    session: Any, module: GreedyPolicy, codec: ObservationCodec, action_space: Any, moments: list[_Moment]
) -> int:
    """Memory is carried from step to step. The actions are then asked for in one batch."""
    actions, feeds = action_codec(action_space), list[Arrays]()
    given: dict[str, Any] = {AGENT: 0, MEMORY: np.zeros(module.policy.memory_size)}
    for moment in moments:
        mask = np.ones(len(actions.spec.names)) if moment.mask is None else actions.read_mask(moment.mask)
        given[MASK] = mask[: actions.spec.num_options]
        given |= {key: part_at(moment.observation, path) for key, (path, _) in codec.recipes().items()}
        feed = {
            name: np.asarray(given[name], dtype).reshape(1, *shape)
            for name, (shape, dtype) in module.inputs.items()
        }
        feeds.append(feed)
        if NEXT_MEMORY in module.outputs:
            (given[MEMORY],) = session.run([NEXT_MEMORY], feed)
    batch = {name: np.concatenate([feed[name] for feed in feeds]) for name in module.inputs}
    outputs = dict(zip(module.outputs, session.run(None, batch), strict=True))
    return sum(
        not all(
            np.allclose(
                outputs[key_of(("action", *path))][row], part_at(moment.action, path), rtol=1e-3, atol=1e-3
            )
            for path, _ in leaves(action_space)
        )
        for row, moment in enumerate(moments)
    )
