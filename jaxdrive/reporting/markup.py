"""Tables for other programs. Whatever a user has named stays text in each."""

import re

from jaxdrive.core.results import Table

_LATEX = {it: f"\\{it}" for it in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's end, these two would be read as its options.
    "*": "{*}",
}


def markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$#!]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def markdown_table(table: Table) -> str:
    header, *rows = (
        "| " + " | ".join(map(markdown, it)) + " |" for it in (table.header, *table.rows)
    )
    rule = "|---|" + "--:|" * (len(table.header) - 1)
    return "\n".join([f"### {markdown(table.title)}", "", header, rule, *rows])


def latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(str.maketrans(_LATEX))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", escaped)


def latex_table(table: Table) -> str:
    """It needs the package booktabs."""
    header, *rows = (" & ".join(map(latex, it)) + r" \\" for it in (table.header, *table.rows))
    columns = "l" + "r" * (len(table.header) - 1)
    return "\n".join(
        [
            r"\begin{table}[htbp]\centering\small",
            rf"\caption{{{latex(table.title)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def for_spreadsheet(text: str) -> str:
    """A spreadsheet would run a cell that starts as a formula does."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
