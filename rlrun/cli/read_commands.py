"""The bodies of the commands `runs` and `list`."""

from pathlib import Path

from rich.console import Console

from rlrun.cli import summaries
from rlrun.cli.output import Answer
from rlrun.cli.tables import plain
from rlrun.config.layers.catalog import BUILT_IN, Catalog
from rlrun.config.layers.overrides import GROUPS, home_expanded
from rlrun.context import Context
from rlrun.core.errors import UsageError, nearest_match
from rlrun.runs.files import short_path
from rlrun.runs.folder import OUTPUTS
from rlrun.runs.listing import runs_under

_THE_REST = {
    "env": "Also any Atari game (env=pong), ViZDoom scenario (env=health_gathering),\n"
    "Gymnasium or PettingZoo id (env=LunarLander-v3) or file of your own (env=my_env.py).\n"
    "`rlrun list env` has all names.",
    "experiment": "experiment=NAME repeats a result from the manual. `rlrun list experiment` has the names.",
}


def runs(context: Context, path: Path | None) -> Answer:
    folder = (home_expanded(path) if path else OUTPUTS).absolute()
    found = runs_under(folder) if path or folder.exists() else []
    standings = [each for each in found if each.kind == "train"]

    def show(console: Console) -> None:
        if standings:
            summaries.show_runs(console, standings, within=Path.cwd())
        else:
            console.print(f"There is no run in {short_path(folder)}.")

    return Answer({"runs": [summaries.row_of(each) for each in standings]}, show)


def list_options(context: Context, group: str | None, config_dir: Path | None) -> Answer:
    if group and group not in GROUPS:
        raise UsageError(
            f"{group} is not a config group.{nearest_match(group, GROUPS)}\nAllowed: {', '.join(GROUPS)}."
        )
    catalog = Catalog(config_dir and home_expanded(config_dir))
    offers = {
        each: [{"name": name, "description": catalog.describe(each, name)} for name in catalog.options(each)]
        for each in ([group] if group else GROUPS)
    }

    def show(console: Console) -> None:
        for each, options in offers.items():
            shown = options if group else _for_a_newcomer(catalog, each, options)
            width = max((len(option["name"]) for option in shown), default=0)
            for option in shown:
                console.print(plain(f"{each}={option['name']:{width}}  {option['description']}".rstrip()))
            if not group:
                console.print(_THE_REST[each] + "\n" if each in _THE_REST else "")

    return Answer({"groups": offers}, show)


def _for_a_newcomer(catalog: Catalog, group: str, options: list[dict[str, str]]) -> list[dict[str, str]]:
    """Without the many games, and without the built-in presets."""
    return [
        each
        for each in options
        if catalog.is_users_own(group, each["name"])
        or (group != "experiment" and (BUILT_IN / group / f"{each['name']}.yaml").exists())
    ]
