"""The operator works outside the checkout: installed from a wheel, from git, and in the image."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from devstack import REPOSITORY_ROOT
from devstack.processes import get_command_output, is_listening, wait_until
from scheduleset import __version__
from support.optional_tools import require_tool
from support.sandbox import build_entry

REQUIREMENTS_DIRECTORY = REPOSITORY_ROOT / "hack" / "requirements"
NETWORK_COMMAND_OPTIONS = {"env": dict(os.environ), "timeout": 550}
BASE_IMAGE_VARIABLES = {
    "PATH": "/usr/local/bin:/bin",
    "PIP_CERT": "/etc/ssl/certs/ca-certificates.crt",
    # Compiling modules that the operator never imports would take half of the build's time.
    "PIP_COMPILE": "false",
}


@pytest.fixture
def source_repository(tmp_path):
    """Copy the working tree, without ignored files, into a new git repository."""
    directory = tmp_path / "source"
    for name in get_command_output(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY_ROOT
    ).splitlines():
        if (REPOSITORY_ROOT / name).exists():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY_ROOT / name, directory / name)
    for command in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -m copy",
    ):
        get_command_output("git", *command.split(), cwd=directory)
    return directory


def test_operator_installed_from_git_or_wheel_reconciles(create_tenant, start_operator, source_repository, tmp_path):
    def assert_operator_reconciles():
        operator = start_operator(program=[tmp_path / "venv" / "bin" / "scheduleset"]).wait_until_ready()
        tenant = create_tenant()
        assert tenant.apply_and_reconcile(build_entry()).is_in_sync
        assert tenant.get_enabled_aliases() == {"nightly"}
        assert operator.stop() == 0

    get_command_output(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source_repository)
    get_command_output(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = (sys.executable, "-m", "pip", "--python", tmp_path / "venv" / "bin" / "python")
    install = (*pip, "install", "--no-compile", "--constraint", REQUIREMENTS_DIRECTORY / "dev.txt")
    get_command_output(*install, f"git+file://{source_repository}", **NETWORK_COMMAND_OPTIONS)
    shutil.rmtree(source_repository)
    assert_operator_reconciles()
    get_command_output(*pip, "uninstall", "--yes", "scheduleset")
    get_command_output(*install, *tmp_path.glob("*.whl"), **NETWORK_COMMAND_OPTIONS)
    assert_operator_reconciles()


def test_dockerfile_passes_hadolint(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert get_command_output(require_tool("hadolint"), REPOSITORY_ROOT / "Dockerfile") == ""


def build_base_image_root(directory):
    """Build a root filesystem from conda-forge's Python and the host's shell, C library and pip settings."""
    get_command_output(
        sys.executable,
        REPOSITORY_ROOT / "hack" / "install_tools.py",
        REPOSITORY_ROOT / ".dev" / "image-python",
        "python=3.15",
        "pip",
        **NETWORK_COMMAND_OPTIONS,
    )
    # The vfs storage driver copies every file for each layer, so headers, manuals, terminfo and Tk are omitted.
    ignore = shutil.ignore_patterns("terminfo", "tcl[0-9]*", "tk[0-9]*", "idlelib")
    for name in ("bin", "lib", "ssl"):
        source = REPOSITORY_ROOT / ".dev" / "image-python" / name
        shutil.copytree(source, directory / "usr" / "local" / name, symlinks=True, ignore=ignore)
    libraries = re.findall(r"(/\S+) \(0x", get_command_output("ldd", "/bin/sh"))
    libc_libraries = [
        Path(libraries[0]).with_name(f"lib{name}")
        for name in ("m.so.6", "dl.so.2", "pthread.so.0", "rt.so.1", "util.so.1", "resolv.so.2")
    ]
    for path in ("/bin/sh", "/etc/ssl/certs/ca-certificates.crt", "/etc/pip.conf", *libraries, *libc_libraries):
        if Path(path).exists():
            (directory / Path(path).relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, directory / Path(path).relative_to("/"))
    (directory / "tmp").mkdir()
    return directory


def test_image_builds_and_reconciles_as_non_root_with_service_account(
    organization, cluster, release, start_operator, source_repository, tmp_path
):
    buildah = (
        require_tool("buildah", as_root=True),
        "--storage-driver=vfs",
        f"--root={tmp_path}/images",
        f"--runroot={tmp_path}/run",
    )
    base = get_command_output(*buildah, "from", "scratch").strip()
    get_command_output(*buildah, "copy", base, build_base_image_root(tmp_path / "root"), "/")
    get_command_output(*buildah, "config", *(f"--env={k}={v}" for k, v in BASE_IMAGE_VARIABLES.items()), base)
    get_command_output(*buildah, "commit", "--rm", base, "base")
    get_command_output(
        *buildah,
        "build",
        "--isolation=chroot",
        "--pull-never",
        "--build-arg=BASE_IMAGE=localhost/base",
        "-t",
        "built",
        source_repository,
        **NETWORK_COMMAND_OPTIONS,
    )
    container = get_command_output(*buildah, "from", "--pull-never", "built").strip()
    entrypoint, user = get_command_output(
        *buildah, "inspect", "--format={{index .OCIv1.Config.Entrypoint 0}} {{.OCIv1.Config.User}}", container
    ).split()
    assert user == "65532:65532"
    version_output = get_command_output(
        *buildah, "run", "--isolation=chroot", container, "--", "scheduleset", "--version"
    )
    assert __version__ in version_output

    service_account_directory = tmp_path / "account"
    service_account_directory.mkdir()
    (service_account_directory / "token").write_text(release.create_token())
    shutil.copy(cluster.ca_path, service_account_directory / "ca.crt")
    variables = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": cluster.port,
        "BLOBHUB_API_URL": organization.sandbox.url,
    }
    options = [
        f"--volume={service_account_directory}:/var/run/secrets/kubernetes.io/serviceaccount:ro",
        *(f"--env={k}={v}" for k, v in variables.items()),
    ]
    operator = start_operator(
        program=[*buildah, "run", "--isolation=chroot", *options, container, "--", entrypoint]
    ).wait_until_ready()
    assert organization.apply_and_reconcile(build_entry()).is_in_sync
    assert organization.get_enabled_aliases() == {"nightly"}
    operator.kill_process()
    wait_until(lambda: not is_listening(operator.address))
    shutil.rmtree(tmp_path / "images")
