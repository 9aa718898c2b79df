"""Interpreter settings for a short command, whose run time is mostly start-up, and for a long-running server."""

import atexit
import gc
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
lazy import asyncio
lazy from importlib import import_module

_LAZY_IMPORTING_PACKAGES = frozenset(
    {*sys.stdlib_module_names, "scheduleset", "aiohttp", "attr", "kubernetes", "pydantic", "typer", "yarl"}
)
"""The packages whose imports are deferred. None of them relies on the side effect of an import that it never uses."""
_SERVER_GC_THRESHOLDS = (20_000, 10, 10)
LOW_LATENCY_GC_THRESHOLDS = (10_000, 3, 60)
"""Compared with `_SERVER_GC_THRESHOLDS`, middle collections take under half as long, and full ones are as rare."""
_PRELOAD_INTERVAL_SECONDS = 0.002
"""The delay before each preloaded import, in which the event loop sends requests and handles responses."""


def configure_command_process() -> None:
    """Disable garbage collection, and defer the imports of `_LAZY_IMPORTING_PACKAGES` until their first use.

    Collections during imports would cost a quarter of a short command's run time.
    """
    gc.disable()
    sys.set_lazy_imports_filter(_is_lazy_importer)
    sys.set_lazy_imports("all")
    # To find plugins, pydantic would read the metadata of every installed distribution.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def _is_lazy_importer(importer: str | None, _imported: str, _names: tuple[str, ...] | None) -> bool:
    return (importer or "").partition(".")[0] in _LAZY_IMPORTING_PACKAGES


@asynccontextmanager
async def preload_modules(*module_names: str) -> AsyncIterator[None]:
    """Import `module_names` in order while the body waits for responses, instead of after they have arrived."""

    async def import_modules() -> None:
        for module_name in module_names:
            await asyncio.sleep(_PRELOAD_INTERVAL_SECONDS)
            import_module(module_name)

    task = asyncio.create_task(import_modules())
    try:
        yield
    finally:
        task.cancel()


@contextmanager
def skip_interpreter_teardown() -> Iterator[None]:
    """If the body raises `SystemExit` with a status, end the process without deallocating its modules and objects.

    Threads are still joined, and the exit handlers that the body registers still run, because they run newest first.
    """
    exit_status: object = None

    def exit_immediately() -> None:
        if isinstance(exit_status, int):
            # After a failed flush, the regular teardown reports the error.
            with suppress(OSError, ValueError):
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(exit_status)

    atexit.register(exit_immediately)
    try:
        yield
    except SystemExit as error:
        exit_status = error.code
        raise


def restore_eager_imports() -> None:
    """Stop deferring imports. A server calls this first, so that no import blocks its event loop later."""
    sys.set_lazy_imports("normal")
    sys.set_lazy_imports_filter(None)


def defer_only_library_imports() -> None:
    """Import this package's modules and what they name eagerly, and keep deferring the imports within libraries.

    The operator uses that instead of `restore_eager_imports`: the library modules that it never needs take 6 MiB.
    """
    library_names = _LAZY_IMPORTING_PACKAGES - {"scheduleset"}
    sys.set_lazy_imports_filter(lambda importer, *_: (importer or "").partition(".")[0] in library_names)


def enable_garbage_collection(thresholds: tuple[int, int, int] = _SERVER_GC_THRESHOLDS) -> None:
    """Enable garbage collection with `thresholds` for a server, and exempt the objects that exist so far."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(*thresholds)
    gc.enable()
