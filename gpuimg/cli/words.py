"""A first pass over the command line, for what Typer would misread or refuse with no advice."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from gpuimg.cli.habits import ONLY_IN_THE_FOREGROUND, Habit, habits_for
from gpuimg.errors import InputError

_HELP = ("-h", "--help")


@dataclass
class CommandLine:
    words: list[str] = field(default_factory=list)  # for Typer, with each value joined to its flag
    verbose: bool = False
    warnings: list[str] = field(default_factory=list)


def read_command_line(root: Any, typed: Sequence[str]) -> CommandLine:
    """Put habits into gpuimg's words, and take --verbose from any command. A user's own command stays as it is."""
    line = CommandLine()
    words = [*typed[1:], "--help"] if list(typed[:1]) == ["help"] else typed
    _Reader("gpuimg", root, deque(words), line).read()
    return line


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


class _Reader:
    """Moves the words of one command from `pending` to `line`."""

    def __init__(self, name: str, command: Any, pending: deque[str], line: CommandLine) -> None:
        self._name, self._command, self._pending, self._line = name, command, pending, line
        self._subcommands = getattr(command, "commands", {})
        self._options = {flag: it for it in command.params if it.param_type_name == "option" for flag in it.opts}
        self._arguments = [it for it in command.params if it.param_type_name == "argument"]
        self._runs_a_command = bool(self._arguments and (self._arguments[-1].metavar or "").startswith("--"))
        self._given: Counter[str] = Counter()
        self._implied: list[str] = []  # the flags that were dropped, since they ask for what happens anyway

    def read(self) -> None:
        arguments = 0
        while self._pending and self._pending[0] != "--":
            word = self._pending.popleft()
            if _is_option(word):
                self._read_option(word)
            elif self._subcommands:
                self._read_subcommand(word)
            else:
                self._line.words.append(word)
                arguments += 1
                if self._runs_a_command and arguments == len(self._arguments):
                    self._check_users_command(word)
                    break
        self._line.words += self._pending
        self._pending.clear()
        self._check_options()

    def _read_subcommand(self, word: str) -> None:
        if word in self._subcommands:
            self._line.words.append(word)
            _Reader(word, self._subcommands[word], self._pending, self._line).read()
        elif habit := self._habit(word, None):
            if habit.advice:
                raise InputError(f"There is no command {word!r}.", habit.advice)
            self._line.words.append(habit.means)
        else:
            raise InputError(f"There is no command {word!r}.", self._suggestion(word, self._subcommands))

    def _check_users_command(self, program: str) -> None:
        """Without `--`, the options of `train.py --gpu 1` must not be taken for gpuimg's."""
        if self._command.allow_interspersed_args and any(map(_is_option, self._pending)):
            raise InputError(f"It is unclear whose options follow {program!r}.", "Put -- before the command.")

    def _read_option(self, word: str) -> None:
        flag, attached = self._split(word)
        following = self._pending[0] if self._pending else None
        if habit := self._habit(flag, following if attached is None else attached):
            if habit.has_value and attached is None:
                word = f"{flag} {self._pending.popleft()}"
            if habit.advice:
                raise InputError(f"{self._name} does not take {word if habit.has_value else flag}.", habit.advice)
            if not habit.means and not habit.has_value and attached is not None:
                raise InputError(f"{flag} takes no value.", "Leave it out.")
            if not habit.means:
                self._implied.append(flag)
                return
            flag, attached = habit.means, None if habit.has_value else attached
        self._add(flag, attached)

    def _split(self, word: str) -> tuple[str, str | None]:
        """Return a word's first flag and the value attached to it. The rest of `-itd` goes back as `-td`."""
        name, equals, value = word.partition("=")
        if word.startswith("--") or len(name) == 2:
            return name, value if equals else None
        if f"-{name}" in self._options:
            raise InputError(f"{name} has only one dash.", f"Write -{name}.")
        flag, rest = word[:2], word[2:]
        if self._takes_value(flag, rest):
            return flag, rest
        self._pending.appendleft(f"-{rest}")
        return flag, None

    def _takes_value(self, flag: str, value: str) -> bool:
        habit = self._habit(flag, value)
        if habit and habit.has_value:
            return True
        option = self._options.get(habit.means if habit else flag)
        return option is not None and not option.is_flag

    def _habit(self, flag: str, value: str | None) -> Habit | None:
        habits = habits_for(self._name, flag, value, is_known=flag in self._options)
        return next((habit for habit in habits if not habit.means or habit.means in self._options), None)

    def _add(self, flag: str, value: str | None) -> None:
        if flag == "--verbose":
            self._line.verbose = True
        elif flag in _HELP:
            self._line.words.append(flag)
        elif option := self._options.get(flag):
            flag = max(option.opts, key=len)
            if value is None and not option.is_flag and self._pending:
                value = self._pending.popleft()
            self._given[flag] += 1
            self._line.words.append(flag if value is None else f"{flag}={value}")
        else:
            for_the_app = "An option for the app goes after --. " if self._runs_a_command else ""
            raise InputError(f"{self._name} has no option {flag}.", for_the_app + self._suggestion(flag, self._options))

    def _suggestion(self, word: str, known: Iterable[str]) -> str:
        similar = get_close_matches(word, list(known), n=1, cutoff=0.75)
        return f"Did you mean {similar[0]}?" if similar else "See --help."

    def _check_options(self) -> None:
        for flag, count in self._given.items():
            if count > 1 and not self._options[flag].multiple and not self._options[flag].is_flag:
                self._line.warnings.append(f"{flag} takes one value, so only the last counts.")
        if self._given.keys() & {"--detach", "--file"}:
            for flag in self._implied:
                if re.fullmatch(ONLY_IN_THE_FOREGROUND, flag):
                    fix = "Leave it out. `gpuimg shell` opens a terminal in it, and `gpuimg stop` removes it."
                    raise InputError(f"{flag} is for a container in the foreground, not with -d or -f.", fix)
