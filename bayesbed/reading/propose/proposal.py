"""A description while it is being filled in, with the reason for each guess and the questions that are open."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from bayesbed.core.errors import InputError
from bayesbed.core.options import command, option
from bayesbed.reading.description import Description, is_list
from bayesbed.reading.result import Known


class Question(NamedTuple):
    text: str
    answer: dict[str, Any]  # the likeliest, as keywords


class OpenQuestions(InputError):
    """The file can be read in more than one way, and the user must say which."""


@dataclass(eq=False)
class Proposal:
    description: Description
    given: Description  # the part that the user chose
    known: Known | None = None  # the run, if this is an update
    adds_up: bool = False  # whether the sites will be summed
    accept: bool = False  # whether the user has agreed beforehand to what is new in an update
    reasons: dict[str, str] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)

    def copy(self) -> Self:
        return replace(self, reasons=dict(self.reasons), questions=list(self.questions))

    def guess(self, name: str, value: object, reason: str) -> None:
        """Fill in a field, or add an entry to one that is a list."""
        self.take(name, value)
        earlier = self.reasons.get(name, "")
        self.reasons[name] = earlier if reason in earlier else f"{earlier}\n{reason}".strip()

    def suspect(self, name: str, value: object, finding: str, otherwise: str = "") -> None:
        """Guess for a first file. A run reads strictly, so what is new in an update is put to the user."""
        if self.known is None or self.accept:
            self.guess(name, value, finding)
        else:
            self.ask(f"{finding} If so, add {option('accept', True)}. {otherwise}".strip(), **{name: value})

    def ask(self, text: str, **answer: object) -> None:
        """Reading goes on with the likeliest answer, but only to find the other questions."""
        for name, value in answer.items():
            self.take(name, value)
        self.questions.append(Question(text, answer))

    def take(self, name: str, value: object) -> None:
        value = (*getattr(self.description, name), value) if is_list(name) else value
        self.description = self.description.model_copy(update={name: value})

    def is_asking(self, *names: str) -> bool:
        return any(name in question.answer for question in self.questions for name in names)

    def refuse_given(self, names: str, why: str) -> None:
        """Refuse a keyword that cannot apply to this data, unless it only repeats the run's description."""
        for name in names.split():
            value = getattr(self.given, name)
            if value and not (self.known and value == getattr(self.known.description, name)):
                raise InputError(f"{option(name)} does not apply, since {why}. Leave it out.")

    def refuse_if_open(self, source: str) -> None:
        """Raise all the open questions in one message, with a command that answers them."""
        if not self.questions:
            return
        answers: dict[str, Any] = {}
        for name, value in (pair for question in self.questions for pair in question.answer.items()):
            answers[name] = [*answers.get(name, getattr(self.given, name)), value] if is_list(name) else value
        lines = [question.text for question in self.questions]
        if len(lines) > 1:
            lines = [f"There are {len(lines)} questions.", *(f"{i}. {line}" for i, line in enumerate(lines, 1))]
        if answers and source and self.known is None:
            typed = {
                name: value for name, value in self.given.chosen.items() if isinstance(value, str | float | int | tuple)
            }
            typed.pop("covariates", None)
            lines.append(
                f"Check these answers, and give them to any command: {command('tidy', source, **typed | answers)}"
            )
        elif answers:
            lines.append(f"Check these answers, and add them: {' '.join(option(*pair) for pair in answers.items())}")
        raise OpenQuestions("\n".join(lines))
