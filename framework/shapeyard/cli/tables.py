"""Tables of figures on standard output."""

from collections.abc import Sequence


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A column of names, then figures. No cell is cut short or read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(header):
        longest = max(map(len, [*title.split(), *(row[place] for row in rows)]))
        table.add_column(Text(title), justify="right" if place else "left", width=longest + 1)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=10_000).print(table)
