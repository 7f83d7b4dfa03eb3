"""Callbacks that keep Typer from reading the first word after `--` as a profile."""

from typer import Context

from gpuimg.errors import InputError


def whole_command(context: Context, words: list[str] | None) -> list[str] | None:
    """Return the user's whole command. If Typer took its first word for the profile, take that word back."""
    profile, given = context.params.get("profile"), words or []
    if profile is None or len(_words_after_dashes(context)) <= len(given):
        return words
    context.params["profile"] = None
    return [profile, *given]


def refuse_after_dashes(context: Context, profile: str | None) -> str | None:
    """Refuse words after `--`, for a command that runs none."""
    if (words := _words_after_dashes(context)) and not context.resilient_parsing:
        problem = f"{words[0]!r} follows --, but {context.info_name} runs no command."
        raise InputError(problem, "To name a profile or a folder, leave out the --.")
    return profile


def _words_after_dashes(context: Context) -> list[str]:
    typed: list[str] = context.obj or []
    return typed[typed.index("--") + 1 :] if "--" in typed else []
