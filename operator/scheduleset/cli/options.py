"""What the commands share: registration, common options and their parsers, and error handling."""

import re
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, override
lazy import asyncio

import typer
from typer import Argument, BadParameter, Context, Option, Typer
from typer.core import TyperCommand

from scheduleset.cli.output import SetReference
from scheduleset.service.errors import CommandError
lazy from scheduleset.manifest.field_types import INSTANT_CONSTRAINT
lazy from scheduleset.manifest.formats import parse_timestamp
lazy from scheduleset.manifest.timestamps import suggest_instant
lazy from scheduleset.manifest.validation import DURATION_CONSTRAINT, parse_duration_seconds
lazy from scheduleset.service.cluster import WaitOptions

_PATH_METAVAR_PATTERN = re.compile("FILE|PATH|DIR|FOLDER")
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")

_FILE_HELP = "A ScheduleSet or a BlobHub manifest, in YAML or JSON. Use - for standard input."
FileOption = Annotated[str, Option("--file", "-f", metavar="FILE", help=_FILE_HELP)]
OptionalFileOption = Annotated[str | None, Option("--file", "-f", metavar="FILE", help=_FILE_HELP)]
PathsOption = Annotated[
    list[str] | None,
    Option(
        "--file",
        "-f",
        metavar="PATH",
        help="A file, directory or kustomize overlay, or - for standard input. Repeatable.",
    ),
]
SetNameArgument = Annotated[str, Argument(metavar="SET", help="A ScheduleSet in the cluster.")]
OptionalSetNameArgument = Annotated[str | None, Argument(metavar="SET", help="A ScheduleSet in the cluster.")]
SetAndAliasArguments = Annotated[
    list[str] | None, Argument(metavar="SET ALIAS", help="The set and the schedule's alias. With -f, omit SET.")
]
NamespaceOption = Annotated[
    str | None, Option("--namespace", "-n", help="The set's namespace. Defaults to that of the kubeconfig context.")
]
FileNamespaceOption = Annotated[
    str | None, Option("--namespace", "-n", help="For --policy, the namespace of a set whose file names none.")
]
AllNamespacesOption = Annotated[bool, Option("--all-namespaces", "-A", help="Select the sets in all namespaces.")]
OperatorNamespaceOption = Annotated[
    str, Option("--operator-namespace", help="The namespace that the operator runs in.")
]
TimeoutOption = Annotated[str, Option("--timeout", metavar="DURATION", help="How long to wait for the operator.")]
AliasesOption = Annotated[
    list[str] | None, Option("--alias", help="Select only the schedule with this alias. Repeatable.")
]
AllSetsOption = Annotated[bool, Option("--all", help="Select every set that the operator watches.")]
AfterOption = Annotated[
    str | None, Option("--after", metavar="TIME", help="The start time, in ISO 8601. Defaults to now.")
]
MarkdownOption = Annotated[
    bool, Option("--markdown", help="Print the result as a Markdown comment for a pull request.")
]
PolicyOption = Annotated[
    str | None, Option("--policy", metavar="FILE", help="A policy file with rules that every set must obey.")
]

type CommandFunction = Callable[..., None]

_apps_by_command_name: dict[str, Typer] = {}


class _SanitizingCommand(TyperCommand):
    """A command whose function receives valid Unicode in every parameter that is not a path."""

    @override
    def invoke(self, ctx: Any) -> Any:
        sanitize_text_parameters(ctx)
        return super().invoke(ctx)


def register_command(*examples: str, name: str) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that registers a function as the command `name`, with `examples` in its help.

    The command must also be listed in the table in `scheduleset.cli.app`.
    """
    # A line that holds only \b keeps the help formatter from rewrapping the paragraph.
    epilog = "\n".join(["\b", "Examples:", *(f"  scheduleset {example}" for example in examples)])
    app = _apps_by_command_name[name] = Typer(add_completion=False, rich_markup_mode=None)
    return app.command(name, cls=_SanitizingCommand, epilog=epilog)


def build_registered_command(name: str) -> Any:
    """Build the parser of the command that was registered as `name`."""
    return typer.main.get_command(_apps_by_command_name[name])


def sanitize_text_parameters(ctx: Context) -> None:
    """Replace each lone surrogate in the parsed parameters of `ctx` with U+FFFD.

    Python decodes invalid UTF-8 in arguments and environment variables to lone surrogates, which cannot be sent to
    a server. A parameter whose metavar names a path is left unchanged, because a file name may hold any bytes.
    """

    def sanitize_value(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(sanitize_value, value))
        return _SURROGATE_PATTERN.sub("\N{REPLACEMENT CHARACTER}", value) if type(value) is str else value

    for parameter in ctx.command.params:
        if parameter.name in ctx.params and not _PATH_METAVAR_PATTERN.search(parameter.metavar or ""):
            ctx.params[parameter.name] = sanitize_value(ctx.params[parameter.name])


@contextmanager
def exit_on_error(ctx: Context) -> Iterator[None]:
    """Print a `CommandError` from the body, and exit with status 1."""
    try:
        yield
        sys.stdout.flush()
    except CommandError as error:
        ctx.obj.terminal.print_error(error)
        raise typer.Exit(1) from None


def run_and_exit(ctx: Context, coroutine: Coroutine[Any, Any, int | None]) -> None:
    """Run `coroutine` under `exit_on_error`, and exit with the status that it returns, or with 0 for None."""
    with exit_on_error(ctx):
        exit_code = asyncio.run(coroutine)
    raise typer.Exit(exit_code or 0)


def parse_set_and_aliases(
    file: str | None, namespace: str | None, arguments: list[str] | None, min_alias_count: int, max_alias_count: int
) -> tuple[SetReference, list[str]]:
    """Split the positional `arguments` into a set and aliases. With a `file`, all of them are aliases."""
    aliases = list(arguments or ())
    if file is None and not aliases:
        raise BadParameter("name a ScheduleSet in the cluster, or give a file with -f")
    reference = SetReference(file, aliases.pop(0) if file is None else None, namespace)
    if len(aliases) < min_alias_count:
        raise BadParameter("missing argument ALIAS: give the schedule's alias")
    if len(aliases) > max_alias_count:
        raise BadParameter("too many arguments; give either -f or a set's name, not both")
    return reference, aliases


def parse_set_reference(file: str | None, namespace: str | None, name: str | None) -> SetReference:
    """Return the reference to a set. Raise `BadParameter` unless exactly one of `file` and `name` is given."""
    return parse_set_and_aliases(file, namespace, [name] if name else None, 0, 0)[0]


def parse_duration_option(duration: str, flag: str) -> float:
    """Return the seconds in `duration`, the value of `flag`."""
    try:
        return parse_duration_seconds(DURATION_CONSTRAINT.validate_value(duration))
    except ValueError as error:
        raise BadParameter(str(error), param_hint=flag) from None


def parse_instant_option(text: str, flag: str) -> datetime:
    """Parse `text`, the value of `flag`, which must have an offset. A guessed time zone could be hours wrong."""
    try:
        return parse_timestamp(INSTANT_CONSTRAINT.validate_value(text))
    except ValueError as error:
        raise BadParameter(str(error), param_hint=flag) from None


def parse_start_time(after: str | None, default_timezone: tzinfo = UTC) -> datetime:
    """Parse the value of `--after` and return it in UTC. Return the current time if it was not given."""
    with suppress(ValueError, OverflowError):
        start = parse_timestamp(after) if after else datetime.now(UTC)
        if 1970 <= start.year <= 2199:
            return start.replace(tzinfo=start.tzinfo or default_timezone).astimezone(UTC)
    message = "must be an ISO 8601 time from 1970 to 2199, such as 2031-03-01T00:00Z"
    advice = suggest_instant(after) if after and "-" not in after else None
    raise BadParameter("; ".join(filter(None, (message, advice))), param_hint="--after")


def build_wait_options(timeout: str, operator_namespace: str) -> WaitOptions:
    """Build the options for waiting on the operator from `--timeout` and `--operator-namespace`."""
    return WaitOptions(parse_duration_option(timeout, "--timeout"), operator_namespace)
