"""The commands and their flags."""

import contextlib
import gc
import io
import os
import sys
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from rlrun.cli.completion import complete_setting
from rlrun.cli.output import answer, report_error
from rlrun.config.layers.overrides import GROUPS, home_expanded, parse_words
from rlrun.core.errors import UsageError
from rlrun.stats.smoothing import DEFAULT_SHARE
from rlrun.system.torch_setup import prepare_process

app = typer.Typer(
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# Unknown flags reach the override parser, which can say what to write instead.
_SETTINGS = {"ignore_unknown_options": True}

Settings = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="KEY=VALUE",
        help="Such as env=pong steps=1M.",
        show_default=False,
        autocompletion=complete_setting,
    ),
]
RunAndSettings = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="RUN|KEY=VALUE",
        help="RUN is the newest run under outputs/ if left out.",
        show_default=False,
        autocompletion=complete_setting,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Answer with one JSON document on standard output.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
Trust = Annotated[
    bool, typer.Option("--trust", help="Open a run that names code from outside rlrun, and remember that.")
]
ConfigDir = Annotated[
    Path | None, typer.Option("--config-dir", metavar="DIR", help="Add your own env/, runner/, ... configs.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rlrun {metadata.version('rlrun')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run reinforcement learning experiments.

    \b
    rlrun train env=cartpole                 a first run, in under a minute
    rlrun record --watch                     see the newest run play
    rlrun train -m env=cartpole seed=0,1,2   three seeds
    rlrun report                             compare the runs under outputs/
    rlrun list                               the envs, runners and wrappers
    """


@app.command(context_settings=_SETTINGS, short_help="Train, evaluate and record, into one run folder.")
def train(
    context: typer.Context,
    words: Settings = None,
    multirun: Annotated[
        bool, typer.Option("--multirun", "-m", help="Sweep, as in wrapper=none,rnd seed=0,1,2 jobs=2.")
    ] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on if run_dir holds this same run.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the run in run_dir, unless it is live.")
    ] = False,
    cfg: Annotated[
        bool, typer.Option("--cfg", help="Print the composed config, with every key, and stop.")
    ] = False,
    why: Annotated[bool, typer.Option("--why", help="As --cfg, and say where each value came from.")] = False,
    config: Annotated[
        Path | None, typer.Option("--config", metavar="FILE", help="Start from a saved config.")
    ] = None,
    config_dir: ConfigDir = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """Train, evaluate, record a video and plot the curves, all into one run folder.

    \b
    env=      take_cover, pong, cartpole, a Gymnasium or PettingZoo id, my_env.py
    runner=   ppo, a2c, dqn, sac, mappo, world_model, world_model_large
    wrapper=  none, first_visit, noveld, e3b, rnd, icm, smirl, rnd_history, icm_history
    agent=    policy, random, planner, mcts, or scripted: my_file.py:my_function
    network=  auto, mlp, grid, small, pooled, nature, impala

    `rlrun list` says what each is. Other useful keys: steps=1M, seed=1, run_dir=FOLDER.
    """
    return _run("train", context)


@app.command(context_settings=_SETTINGS)
def resume(
    context: typer.Context,
    words: RunAndSettings = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """Go on with a run or a sweep. A larger steps= extends one that has finished."""
    return _run("resume", context)


@app.command("eval", context_settings=_SETTINGS, short_help="Score an agent, with 95% intervals.")
def evaluate(
    context: typer.Context,
    words: RunAndSettings = None,
    config_dir: ConfigDir = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """Score an agent on the grid of sampling temperatures × no-op limits.

    Useful keys: checkpoint=best|all|N, eval.episodes=50, eval.temps=0,0.5, agent=random,
    agent=my_file.py:my_function, eval.env.kwargs.split=test.
    """
    return _run("evaluate", context)


@app.command(context_settings=_SETTINGS)
def record(
    context: typer.Context,
    words: RunAndSettings = None,
    watch: Annotated[bool, typer.Option("--watch", help="Show a live window instead.")] = False,
    config_dir: ConfigDir = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """Write one mp4 per episode.

    Useful keys: record.episodes=3, record.details=true, record.format=png, record.temp=0.
    """
    return _run("record", context)


@app.command("eval-model", context_settings=_SETTINGS)
def evaluate_model(
    context: typer.Context,
    words: RunAndSettings = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """Score a world model, and record it beside the real game.

    Useful keys: eval.ratios=0.1,0.5,2, eval.stretches=1000, record.stretches=10, checkpoint=N.
    """
    return _run("evaluate_model", context)


@app.command(context_settings=_SETTINGS)
def export(
    context: typer.Context,
    words: RunAndSettings = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="RUN/policy.onnx if left out.")
    ] = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """Write the greedy policy as an ONNX file.

    Useful key: checkpoint=best|N.
    """
    return _run("export", context)


@app.command(short_help="Compare runs: a table, and one HTML file.")
def report(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...",
            help="Runs, sweeps or folders of them; outputs/ if left out.",
            show_default=False,
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The page; PATH/report.html if left out.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option("--metric", metavar="NAME", help="Also plot this logged metric. Repeatable."),
    ] = None,
    figures: Annotated[
        Path | None,
        typer.Option("--figures", metavar="DIR", help="Save each figure as PNG and PDF, and curves as CSV."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="OLD=NEW", help="Rename, as in wrapper=rnd=RND. Repeatable."),
    ] = None,
    smooth: Annotated[
        float, typer.Option("--smooth", metavar="SHARE", help="Of a run's steps, in each point of a curve.")
    ] = DEFAULT_SHARE,
    evaluation: Annotated[
        str,
        typer.Option("--evaluation", metavar="WHICH", help="training, or largest for a later `rlrun eval`."),
    ] = "training",
    baseline: Annotated[
        str | None,
        typer.Option(
            "--baseline", metavar="NAME", help="The group that the others are compared with, in pairs."
        ),
    ] = None,
    published: Annotated[
        list[str] | None,
        typer.Option("--published", metavar="NAMES", help="Atari-100k's methods, such as SPR,BBF, or all."),
    ] = None,
    latex: Annotated[
        bool,
        typer.Option(
            "--latex", help="Write a booktabs table: to the FILE.tex after it, or to standard output."
        ),
    ] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Answer with CSV on standard output.")] = False,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """Compare runs, grouped by all settings but the seed: a table in the terminal, and one HTML file."""
    if csv and (json or latex):
        other = "--json" if json else "--latex"
        return report_error(
            UsageError(f"--csv and {other} both take standard output. Give one of them."), json
        )
    options = metric or [], label or [], published or [], evaluation, baseline, smooth, csv, latex
    return _browse("report_command:report", json, debug, paths or [], out, figures, *options)


@app.command()
def runs(
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="outputs/ if left out.", show_default=False)
    ] = None,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """List runs with their status, step and score."""
    return _browse("read_commands:runs", json, debug, path)


@app.command("list")
def list_options(
    group: Annotated[
        str | None,
        typer.Argument(
            metavar="[GROUP]", help=", ".join(GROUPS), show_default=False, autocompletion=lambda: GROUPS
        ),
    ] = None,
    config_dir: ConfigDir = None,
    json: Json = False,
    debug: Debug = False,
) -> int:
    """List what each config group offers."""
    return _browse("read_commands:list_options", json, debug, group, config_dir)


def _browse(name: str, as_json: bool, debug: bool, *arguments: Any) -> int:
    def body(job: Any) -> Any:
        return resolve_name(f"rlrun.cli.{name}")(job, *arguments)

    return answer(body, as_json, debug, trust=False)


def _run(name: str, context: typer.Context) -> int:
    """The function of that name in `commands.py` gets the command's own flags, by their names."""
    given = context.params
    flags = [flag for parameter in context.command.params for flag in parameter.opts if flag.startswith("--")]

    def body(job: Any) -> Any:
        overrides = parse_words(
            list(given["words"] or ()), flags, name != "train", given.get("multirun", False)
        )
        own = {key: given[key] for key in given.keys() - {"words", "json", "debug", "trust"}}
        paths = {key: home_expanded(own[key]) for key in ("config", "config_dir", "out") if own.get(key)}
        return resolve_name(f"rlrun.cli.commands:{name}")(overrides, job, **own | paths)

    return answer(body, given["json"], given["debug"], given["trust"])


def run_command(words: list[str]) -> int:
    """The exit status of `rlrun WORDS`."""
    # Typer takes a command's flags only after its name.
    early = next(
        (place for place, word in enumerate(words) if word not in ("--json", "--debug", "--trust", "-m")), 0
    )
    words = [*words[early : early + 1], *words[:early], *words[early + 1 :]] or ["--help"]
    try:
        return app(words, prog_name="rlrun", standalone_mode=False) or 0
    except Exception as error:
        # Typer's own usage errors, whose class it does not export.
        if not hasattr(error, "format_message"):
            raise
        return report_error(UsageError(f"{error.format_message()}\nSee `rlrun --help`."), "--json" in words)


def _under_torchrun(words: list[str]) -> int:
    if not {"train", "resume"} & set(words) or {"-m", "--multirun"} & set(words):
        problem = UsageError("torchrun spreads the training of one run. Start this command without it.")
        return report_error(problem, "--json" in words)
    prepare_process()
    from rlrun.training.replicas.distributed import run_as_a_rank

    del os.environ["TORCHELASTIC_RUN_ID"]  # what this process starts is no rank
    return run_as_a_rank(lambda: run_command(words))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(10_000)  # at the default, importing torch sets off many full collections
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "TORCHELASTIC_RUN_ID" in os.environ:
        status = _under_torchrun(sys.argv[1:])
    else:
        status = run_command(sys.argv[1:])
    # The answer is complete. What an env prints at exit must not follow it.
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        os.dup2(2, 1)
    gc.freeze()  # the interpreter would search all of torch for garbage on its way out
    sys.exit(status)
