"""The terminal's tables."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def new_table(*titles: str, numbers: range = range(1000)) -> Table:
    """The columns that hold numbers are set to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(titles):
        table.add_column(Text(title), justify="right" if place in numbers else "left", no_wrap=True)
    return table


def print_whole(console: Console, table: Table) -> None:
    """Better that a wide table wraps than that it loses digits."""
    table.width = console.measure(table, options=console.options.update(max_width=10_000)).maximum
    console.print(table, crop=False, width=max(console.width, table.width))


def add_row(table: Table, *cells: str) -> None:
    table.add_row(*(Text(plain(cell)) for cell in cells))


def plain(text: str) -> str:
    """A name from a user, without what a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
