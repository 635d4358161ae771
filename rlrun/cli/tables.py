"""The terminal's tables."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def new_table(*titles: str, texts: int = 0) -> Table:
    """The first `texts` columns are set to the left, and the others, which hold numbers, to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(titles):
        table.add_column(Text(title), justify="left" if place < texts else "right", no_wrap=True)
    return table


def print_whole(console: Console, table: Table) -> None:
    """Better that a wide table wraps than that it loses digits."""
    table.width = console.measure(table, options=console.options.update(max_width=10_000)).maximum
    console.print(table, crop=False, width=max(console.width, table.width))
