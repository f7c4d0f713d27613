"""What every command checks before it runs."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from bayesbed.core.errors import InputError


class Command(TyperCommand):
    """Refuses an option that is given twice, unless it may be repeated. Otherwise the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, used = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(used).items():
            if times > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} is given {times} times, but takes one value. Give it once.")
        return super().parse_args(ctx, args)
