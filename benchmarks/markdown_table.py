"""A Markdown table that is printed a row at a time."""


class Table:
    def __init__(self, title, remark, labels, figures):
        """The columns are `labels`, then `figures`, which align right, then one for notes."""
        self.failures, self._width = 0, len(labels) + len(figures)
        print(f"\n## {title}\n" + (remark and f"\n{remark}\n"))
        self.row(*labels, *figures, note="Note")
        print("|" + "---|" * len(labels) + "--:|" * len(figures) + "---|", flush=True)

    def row(self, *cells, note=""):
        cells = [*cells, *[None] * (self._width - len(cells)), note]
        print("|", " | ".join(map(_text, cells)), "|", flush=True)

    def failure(self, *cells, reason):
        self.failures += 1
        self.row(*cells, note=f"**Failed:** {(str(reason) or repr(reason)).splitlines()[-1]}")


def _text(cell):
    if isinstance(cell, float):
        return f"{cell:,.{0 if abs(cell) >= 100 else 1 if abs(cell) >= 10 else 2}f}"
    return f"{cell:,}" if isinstance(cell, int) else (cell or "").replace("|", "\\|")
