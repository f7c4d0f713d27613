"""What every command does before it runs: it reads its configuration, and refuses a repeated option."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand

from bayesbed.core.errors import InputError
from bayesbed.core.keywords import dotted, read_config, refuse_unknown
from bayesbed.reading.keywords import ReadingKeywords

_PARAMETER_OF_KEY = {"set": "settings"}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, used = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(used).items():
            if times > 1 and not option.multiple:  # otherwise the last would silently win
                raise InputError(f"{option.opts[0]} is given {times} times, but takes one value. Give it once.")
        if isinstance(values.get("config"), str):
            ctx.default_map = self._defaults(values["config"])
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Under headings."""
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                heading = getattr(parameter, "rich_help_panel", None)
                sections[heading if isinstance(heading, str) else usual].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)

    def _defaults(self, path: str) -> dict[str, Any]:
        """A description of the data may go to any command, and those that read no data have no use for it."""
        parameters = {parameter.name: parameter for parameter in self.params}
        keys = {_PARAMETER_OF_KEY.get(key, key): value for key, value in read_config(path).items()}
        refuse_unknown(keys, [*map(str, parameters), *ReadingKeywords.__annotations__], f"{path}: {self.name}")
        return {key: _as_typed(key, value, parameters[key]) for key, value in keys.items() if key in parameters}


def _as_typed(key: str, value: Any, parameter: Any) -> Any:
    """As the command line would give it."""
    if isinstance(value, Mapping):
        value = [f"{name}={json.dumps(setting)}" for name, setting in dotted(value).items()]
    if parameter.multiple or parameter.nargs == -1:
        return [str(one) for one in (value if isinstance(value, list) else [value])]
    if isinstance(value, list):
        raise InputError(f"The key {key!r} takes one value, and not a list.")
    return value if isinstance(value, bool) else str(value)
