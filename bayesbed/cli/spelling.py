"""Options and commands as they are typed in a shell. No other layer spells a flag."""

import shlex


def flag(name: str) -> str:
    return "--set" if name == "settings" else "--" + name.replace("_", "-")


class Shell:
    def option(self, name: str, value: object) -> str:
        if value is None or value is True:
            return flag(name)
        if value is False:
            return flag(f"no_{name}")
        values = value if isinstance(value, list | tuple) else [value]
        return " ".join(f"{flag(name)} {shlex.quote(str(each))}" for each in values)

    def command(self, name: str, arguments: tuple[object, ...], options: dict[str, object]) -> str:
        words = [shlex.quote(str(argument)) for argument in arguments]
        words += [self.option(key, value) for key, value in options.items()]
        return f"`{' '.join(['bayesbed', name, *words])}`"
