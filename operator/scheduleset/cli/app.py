"""The root of the command line: the command table, the global flags, and usage and I/O errors."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, cast, override

import typer
from typer import Context, Option, Typer
from typer.core import TyperGroup, TyperOption

from scheduleset import __version__
from scheduleset.cli.options import build_registered_command, sanitize_text_parameters
from scheduleset.cli.output import CommandContext, Terminal
from scheduleset.service.errors import CommandError

_IS_KUBECTL_PLUGIN = Path(sys.argv[0]).name.startswith("kubectl-")
_USAGE_ERROR_EXIT_CODE = 2
_BROKEN_PIPE_EXIT_CODE = 141
"""What a shell reports for a process that SIGPIPE killed."""

# The module in `scheduleset.cli.commands` that registers each command. `--help` lists the commands in this order,
# which follows the life cycle of a set: write, review, apply, operate.
_MODULE_BY_COMMAND = frozendict(
    {
        "check": "check",
        "init": "init",
        "validate": "validate",
        "schema": "schema",
        "preview": "preview",
        "agenda": "agenda",
        "ls": "ls",
        "diff": "deploy",
        "deploy": "deploy",
        "pull": "pull",
        "prune": "prune",
        "status": "status",
        "why": "status",
        "history": "runs",
        "report": "report",
        "pause": "pause",
        "resume": "pause",
        "pauses": "pause",
        "run-now": "runs",
        "catch-up": "runs",
        "backfill": "backfill",
        "reconcile": "status",
        "ui": "servers",
        "operator": "servers",
        "sandbox": "servers",
    }
)


class _LazyCommands(Mapping[str, Any]):
    """The commands by name. A command's module is imported on the first lookup of that command."""

    def __init__(self) -> None:
        self._commands: dict[str, Any] = {}

    @override
    def __getitem__(self, name: str) -> Any:
        if name not in self._commands:
            import_module(f"scheduleset.cli.commands.{_MODULE_BY_COMMAND[name]}")
            self._commands[name] = build_registered_command(name)
        return self._commands[name]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(_MODULE_BY_COMMAND)

    @override
    def __len__(self) -> int:
        return len(_MODULE_BY_COMMAND)


class RootCommandGroup(TyperGroup):
    """A command group that loads commands on demand, and accepts its own options after the command too."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = cast("Any", _LazyCommands())

    @override
    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        global_arguments, other_arguments = self._split_global_options(args)
        ctx.meta["json"] = "--json" in global_arguments
        with _handle_usage_errors(ctx), _handle_io_errors(ctx):
            return super().parse_args(ctx, [*global_arguments, *other_arguments])

    @override
    def invoke(self, ctx: Any) -> Any:
        sanitize_text_parameters(ctx)
        with _handle_usage_errors(ctx), _handle_io_errors(ctx):
            return super().invoke(ctx)

    def _split_global_options(self, args: list[str]) -> tuple[list[str], list[str]]:
        """Split `args` into the global options with their values, and all other arguments.

        An argument that looks like a global option is not one if it is another option's value or follows `--`.
        """
        global_options, command_options = _get_takes_value_by_option(self), {}
        global_arguments: list[str] = []
        other_arguments: list[str] = []
        remaining = iter(args)
        for argument in remaining:
            if argument == "--":
                return global_arguments, [*other_arguments, argument, *remaining]
            if not other_arguments and argument in _MODULE_BY_COMMAND:
                command_options = _get_takes_value_by_option(self.commands[argument])
            option = argument.partition("=")[0]
            is_global = option in global_options and option not in command_options
            destination = global_arguments if is_global else other_arguments
            destination.append(argument)
            if (global_options | command_options).get(argument):
                if (value := next(remaining, None)) is None:
                    # The option must stay last, so that the parser reports its missing value.
                    return global_arguments, [] if is_global else other_arguments
                destination.append(value)
        return global_arguments, other_arguments


def load_app() -> Typer:
    """Build the application. No command's module is imported until that command is looked up."""
    app = Typer(
        cls=RootCommandGroup,
        add_completion=not _IS_KUBECTL_PLUGIN,  # A plugin's completion script would replace that of kubectl.
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_parse_global_options)
    return app


def run_cli() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The terminal's encoding may lack characters that occur in descriptions.
        sys.stdout.reconfigure(errors="backslashreplace")
    load_app()(prog_name="kubectl scheduleset" if _IS_KUBECTL_PLUGIN else "scheduleset")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__, flush=True)
        raise typer.Exit


def _parse_global_options(
    ctx: Context,
    as_json: Annotated[bool, Option("--json", help="Print the result or the error as JSON.")] = False,
    org: Annotated[
        str | None, Option("--org", envvar="BLOBHUB_ORG", help="The default org for blob names that have none.")
    ] = None,
    profile: Annotated[
        str | None,
        Option(
            "--profile",
            envvar="BLOBHUB_PROFILE",
            help="The BlobHub CLI profile to use, from ~/.blobhub/credentials.yaml.",
        ),
    ] = None,
    kubeconfig: Annotated[str | None, Option("--kubeconfig", metavar="FILE", help="The kubeconfig to use.")] = None,
    kube_context: Annotated[str | None, Option("--context", help="The kubeconfig context to use.")] = None,
    kustomize_arguments: Annotated[
        list[str] | None,
        Option(
            "--kustomize-arg",
            metavar="FLAG",
            help="A flag for each kustomize build, such as --enable-helm. Repeatable.",
        ),
    ] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Print each request to BlobHub.")] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Do not print warnings or a progress bar.")] = False,
    _version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keep BlobHub schedules in git. Only `prune` ever deletes a schedule.

    These options may go before or after the command.
    """
    ctx.obj = CommandContext(
        Terminal(as_json, verbose, quiet), org, profile, kubeconfig, kube_context, tuple(kustomize_arguments or ())
    )


def _get_takes_value_by_option(command: Any) -> dict[str, bool]:
    """Return, for each spelling of each option of `command`, whether the option takes a value."""
    options = (parameter for parameter in command.params if isinstance(parameter, TyperOption))
    return {name: not option.is_flag for option in options for name in option.opts}


@contextmanager
def _handle_usage_errors(ctx: Any) -> Iterator[None]:
    """Print a usage error from the body as JSON if `--json` was given. Otherwise Typer prints it."""
    try:
        yield
    except typer.TyperException as error:
        if not ctx.meta["json"]:
            raise
        command = (getattr(error, "ctx", None) or ctx).command_path
        Terminal(is_json=True).print_error(CommandError("WRONG_USAGE", error.format_message(), f"{command} --help"))
        raise typer.Exit(_USAGE_ERROR_EXIT_CODE) from None


@contextmanager
def _handle_io_errors(ctx: Any) -> Iterator[None]:
    """Print an I/O error from the body, such as a full disk, and exit with a non-zero status."""
    try:
        yield
    except OSError as error:
        # Discard the buffered output, so that flushing it at exit does not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(_BROKEN_PIPE_EXIT_CODE) from None
        Terminal(is_json=ctx.meta["json"]).print_error(CommandError("IO_ERROR", str(error)))
        raise typer.Exit(1) from None
