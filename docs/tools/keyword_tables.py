"""A MkDocs hook that lists the keywords of the Python functions, from the annotations that `--help` is made of."""

import html
import inspect
from typing import get_type_hints

import bayesbed
from bayesbed.runs.keywords import FitKeywords, IssueKeywords

MARK = "<!-- the table of keywords -->"
FUNCTIONS = ("read", "fit", "refit", "forecast", "issue", "plan", "backtest", "describe")


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace(MARK, _table()) if MARK in markdown else markdown


def _table() -> str:
    annotations = get_type_hints(FitKeywords, include_extras=True) | get_type_hints(IssueKeywords, include_extras=True)
    parameters = {name: inspect.signature(getattr(bayesbed, name)).parameters for name in FUNCTIONS}
    rows = ["| keyword | meaning | taken by |", "|---|---|---|"]
    for keyword, annotation in sorted(annotations.items()):
        for described in getattr(annotation, "__metadata__", ()):
            meaning = html.escape(described.text, quote=False).replace("|", r"\|").replace("*", r"\*")
            takers = ", ".join(name for name in FUNCTIONS if keyword in parameters[name])
            rows.append(f"| `{keyword}` | {meaning} | {takers} |")
    return "\n".join(rows)
