#!/usr/bin/env python3
"""Set up everything under .dev/ and run a task. Needs only Python 3.15 or newer.

demo [--keep]     run the tutorial on a real API server; --keep then serves the web page
shell             a shell with the same servers, in which to follow the tutorial
test [ARGS]       the tests; ARGS go to pytest
lint              ruff, mypy and import-linter
generate          rewrite the generated files
bench [NAME...]   the benchmarks; --record writes their figures into docs/performance.md
pin               upgrade the pinned dependencies
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
DEV_DIRECTORY = REPOSITORY_ROOT / ".dev"
REQUIREMENTS_DIRECTORY = REPOSITORY_ROOT / "hack" / "requirements"
PYTHON = DEV_DIRECTORY / "venv" / "bin" / "python"
TOOLSETS = {
    "tools": [
        "etcd",
        "kubernetes-client=1.34",
        "kubernetes-helm=4",
        "kubernetes-server=1.34",
        "prometheus",
    ],
    # Only the tests need the rest.
    "oldest": ["kubernetes-helm=3", "kubernetes-server=1.29"],
    "gitops": ["actionlint", "argocd-cli=3.4", "flux=2", "redis-server"],
    "sso": ["caddy=2", "oauth2-proxy=7"],
}
# conda-forge lacks promtool and Alertmanager. Their packages are only unpacked, since installing starts a service.
UNPACKED_PACKAGES = {"promtool": ["prometheus", "promtool"], "prometheus-alertmanager": ["prometheus-alertmanager"]}
# These need libraries and settings all over the system.
SYSTEM_PACKAGES = ["buildah", "chromium-headless-shell"]
UNSUPPORTED_SYSTEM_MESSAGE = """\
`{task}` needs Linux on x86-64, and this is {system} on {machine}: conda-forge has all of kube-apiserver, etcd and
Prometheus for no other system. What does work here:

  pip install .               the CLI, and `scheduleset sandbox` to try it against
  python3 hack/dev.py lint    on Linux and macOS

For the rest, use a virtual machine or a container of linux/amd64, such as python:3.15."""


def run_command(*command):
    if status := subprocess.run(command, cwd=REPOSITORY_ROOT, check=False).returncode:
        sys.exit(status)


def run_once(name, inputs, *commands):
    """Run `commands`, unless they have already succeeded with the same `inputs`."""
    marker_path = DEV_DIRECTORY / f"{name}.done"
    digest = hashlib.sha256(repr((inputs, commands)).encode()).hexdigest()
    if marker_path.exists() and marker_path.read_text() == digest:
        return
    print(f"Installing {name} into .dev/ ...", file=sys.stderr, flush=True)
    for command in commands:
        run_command(*command)
    marker_path.write_text(digest)


def build_pip_command(python, *arguments):
    return (python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments)


def install_packages():
    run_once(
        "packages",
        [
            (REQUIREMENTS_DIRECTORY / "dev.txt").read_text(),
            (REPOSITORY_ROOT / "pyproject.toml").read_text().partition("[tool.")[0],
        ],
        (Path(sys.executable).resolve(), "-m", "venv", "--clear", DEV_DIRECTORY / "venv"),
        build_pip_command(PYTHON, "--no-deps", "-r", REQUIREMENTS_DIRECTORY / "dev.txt"),
        build_pip_command(PYTHON, "--no-deps", "--editable", REPOSITORY_ROOT),
    )


def install_tools(name):
    run_once(name, [], (PYTHON, REPOSITORY_ROOT / "hack" / "install_tools.py", DEV_DIRECTORY / name, *TOOLSETS[name]))


def install_vendor_cli():
    run_once(
        "vendor-cli",
        (REQUIREMENTS_DIRECTORY / "vendor.txt").read_text(),
        (Path(sys.executable).resolve(), "-m", "venv", "--clear", DEV_DIRECTORY / "vendor"),
        build_pip_command(
            DEV_DIRECTORY / "vendor" / "bin" / "python", "--no-deps", "-r", REQUIREMENTS_DIRECTORY / "vendor.txt"
        ),
    )


def install_debian_packages():
    """Install the Debian packages that are available. The tests of a missing package are skipped with a message."""
    to_unpack = [
        name
        for name in UNPACKED_PACKAGES
        if not shutil.which(name) and not (DEV_DIRECTORY / name / "usr/bin" / name).exists()
    ]
    to_install = [name for name in SYSTEM_PACKAGES if not shutil.which(name)]
    has_apt, is_root = shutil.which("apt-get"), os.geteuid() == 0
    if has_apt and is_root and (to_unpack or to_install):
        print(f"Getting {', '.join(to_unpack + to_install)} with apt-get ...", file=sys.stderr, flush=True)
        run_apt("update")
        for name in to_install:
            run_apt("install", "--yes", "--no-install-recommends", name)
    for name in to_unpack if has_apt else ():
        (DEV_DIRECTORY / name).mkdir(exist_ok=True)
        for package in UNPACKED_PACKAGES[name]:
            run_apt("download", package, cwd=DEV_DIRECTORY / name)
        for archive in (DEV_DIRECTORY / name).glob("*.deb"):
            run_command("dpkg", "-x", archive, DEV_DIRECTORY / name)
            archive.unlink()
    if missing := [name for name in SYSTEM_PACKAGES if not shutil.which(name)]:
        print(f"Some tests will be skipped. For those: sudo apt-get install {' '.join(missing)}", file=sys.stderr)


def run_apt(*arguments, cwd=REPOSITORY_ROOT):
    quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(["apt-get", *arguments], cwd=cwd, env=quiet, capture_output=True, check=False)


def check_system(task):
    system, machine = platform.system(), platform.machine()
    if system == "Windows" or (task not in ("lint", "pin") and (system, machine) != ("Linux", "x86_64")):
        sys.exit(UNSUPPORTED_SYSTEM_MESSAGE.format(task=task, system=system, machine=machine))


def run_linters():
    run_command(PYTHON, "-m", "ruff", "check", ".")
    run_command(PYTHON, "-m", "ruff", "format", "--check", ".")
    run_command(PYTHON, "-m", "mypy", "--strict")
    run_command(PYTHON.with_name("lint-imports"))


def upgrade_pins():
    uv = (PYTHON, "-m", "uv", "pip", "compile", "--quiet", "--universal", "--upgrade", "--no-header", "--no-annotate")
    run_command(*uv, "pyproject.toml", "--generate-hashes", "-o", REQUIREMENTS_DIRECTORY / "runtime.txt")
    run_command(
        *uv,
        "pyproject.toml",
        "--group",
        "dev",
        "-c",
        REQUIREMENTS_DIRECTORY / "runtime.txt",
        "-o",
        REQUIREMENTS_DIRECTORY / "dev.txt",
    )
    run_command(
        *uv,
        REQUIREMENTS_DIRECTORY / "vendor.in",
        "--python-version",
        "3.15",
        "-o",
        REQUIREMENTS_DIRECTORY / "vendor.txt",
    )


def main():
    task, *arguments = sys.argv[1:] or [""]
    task_arguments = {
        "demo": ["hack/demo.py"],
        "shell": ["hack/demo.py", "--shell"],
        "test": ["-m", "pytest", *([] if arguments else ["-n", "6", "--dist", "loadfile"])],
        "generate": ["hack/generate.py"],
        "bench": ["hack/bench.py"],
    }
    if task not in (*task_arguments, "lint", "pin"):
        sys.exit(__doc__)
    if sys.version_info < (3, 15):  # noqa: UP036 - this script is the first thing that an older Python meets
        sys.exit("Python 3.15 or newer is needed.")
    check_system(task)
    install_packages()
    if task in ("lint", "pin"):
        return run_linters() if task == "lint" else upgrade_pins()
    for name in TOOLSETS if task == "test" else ["tools"]:
        install_tools(name)
    if task in ("test", "bench"):
        install_vendor_cli()
    if task == "test":
        install_debian_packages()
    os.chdir(REPOSITORY_ROOT)
    # The task replaces this process, so that Ctrl-C reaches the code that has to clean up.
    return os.execv(PYTHON, [PYTHON, *task_arguments[task], *arguments])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
