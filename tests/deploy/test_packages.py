"""The .deb, the .rpm and an install from source, each as someone would first meet it."""

import platform
import re
import shlex
import shutil
import subprocess
from contextlib import closing, contextmanager

import pytest
from network import Network

from harness.client import Client
from harness.ledger import NOON, Ledger
from harness.server import BINARY, ROOT

UNIT = "usr/lib/systemd/system/kiln.service"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def packages(program, tmp_path_factory):
    program("rpmbuild")
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", folder)
    [deb], [rpm] = folder.glob("*.deb"), folder.glob("*.rpm")
    return deb, rpm


class Root:
    def __init__(self, folder):
        self.folder = folder

    def command(self, *words):
        """Mounts last only as long as it does."""
        script = 'mount -t proc proc "$0/proc" && exec chroot "$0" "$@"'
        environment = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"]
        return ["unshare", "--mount", "sh", "-c", script, self.folder, *environment, *words]

    def run(self, *words):
        return run(*self.command(*words))

    def install(self, *options):
        self.run("apt-get", "install", "--yes", "--no-install-recommends", *options, "/kiln.deb")


@pytest.fixture(scope="module")
def debian(as_root, program, packages, tmp_path_factory):
    """A minimal root of this machine's release, in which only the package has been installed."""
    folder = tmp_path_factory.mktemp("debian")
    folder.chmod(0o755)
    (folder / "etc/dpkg/dpkg.cfg.d").mkdir(parents=True)
    (folder / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    run("unshare", "--mount", program("debootstrap"), "--variant=minbase", release, folder)
    shutil.copy(packages[0], folder / "kiln.deb")
    root = Root(folder)
    root.install()
    yield root
    shutil.rmtree(folder)


def unit_values(root, key):
    return re.findall(rf"^{key}=(.*)", (root.folder / UNIT).read_text(), re.MULTILINE)


@contextmanager
def service(root, trace):
    """Does what systemd would for the unit, but for its sandbox, and records the system calls."""
    [user], [state] = unit_values(root, "User"), unit_values(root, "StateDirectory")
    root.run("install", "-d", "-o", user, "-g", user, f"/var/lib/{state}")
    command = root.command(
        *["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--no-new-privs"],
        *["env", f"--chdir={unit_values(root, 'WorkingDirectory')[0]}"],
        *shlex.split(unit_values(root, "ExecStart")[0]),
    )
    with closing(Network()) as network, network.entered():
        # With -D, the process that is started here becomes kiln.
        process = subprocess.Popen(
            ["strace", "-D", "-f", "-o", trace, *command], stderr=subprocess.PIPE, text=True
        )
        try:
            assert any("listening on http://127.0.0.1:4040" in line for line in process.stderr)
            with closing(Client("http://127.0.0.1:4040")) as client:
                yield client
            process.terminate()
            assert process.wait(60) == 0, process.stderr.read()
        finally:
            process.kill()
            process.communicate()


def system_calls(group):
    names = re.findall(
        r"^ +([@\w-]+)$", run("systemd-analyze", "syscall-filter", group), re.MULTILINE
    )
    return {call for name in names for call in (system_calls(name) if "@" in name else [name])}


def test_the_deb_serves_in_a_minimal_root_and_keeps_what_is_the_users(debian, tmp_path):
    enabled = debian.folder / "etc/systemd/system/multi-user.target.wants/kiln.service"
    configuration = debian.folder / "etc/kiln/kiln.yaml"
    assert enabled.is_symlink()
    assert debian.run("stat", "--format=%U:%G %a", "/etc/kiln/kiln.yaml") == "root:kiln 640\n"
    ledger = Ledger()
    with service(debian, tmp_path / "trace") as client:
        ledger.send(client)
        assert ledger.check(client) == {0}
        assert "s0" in debian.run("kiln", "services", "--from=now-3d")
    assert list(debian.folder.glob(f"var/lib/kiln/bucket/anonymous/blocks/*-{NOON}-*"))

    trace = (tmp_path / "trace").read_text().partition('execve("/usr/bin/kiln"')[2]
    used = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    allowed, denied = unit_values(debian, "SystemCallFilter")
    assert "fdatasync" in used
    assert used - (system_calls(allowed) - system_calls(denied.lstrip("~"))) == set()
    assert not re.findall(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)

    edited = configuration.read_text() + "# Edited.\n"
    configuration.write_text(edited)
    enabled.unlink()
    debian.install("--reinstall")
    assert configuration.read_text() == edited and not enabled.is_symlink()

    debian.run("dpkg", "--purge", "kiln")
    assert not configuration.exists() and not (debian.folder / "usr/bin/kiln").exists()
    debian.install()
    with service(debian, tmp_path / "trace") as client:
        assert ledger.check(client) == {0}


def test_systemd_accepts_the_unit_and_finds_it_confined(program, packages, tmp_path):
    run("dpkg-deb", "--extract", packages[0], tmp_path)
    (tmp_path / "usr/lib/systemd/system/sysinit.target").write_text("[Unit]\n")
    analyze = [program("systemd-analyze"), f"--root={tmp_path}"]
    verdict = subprocess.run([*analyze, "verify", "kiln.service"], capture_output=True, text=True)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    # Exposure of at most 2.0, where 10 is no confinement.
    run(*analyze, "security", "--offline=true", "--threshold=20", "kiln.service")


def test_the_rpm_has_its_files_scripts_and_dependencies(packages, tmp_path):
    def query(*options):
        return run("rpm", f"--dbpath={tmp_path}", "--query", "--package", *options, packages[1])

    run("rpm", f"--dbpath={tmp_path}", "--checksig", packages[1])
    version = re.findall(r"\d+\.\d+\.\d+", run(BINARY, "-version"))[0]
    assert query("--queryformat=%{NAME} %{VERSION} %{LICENSE}") == f"kiln {version} Apache-2.0"
    form = (
        "[%{FILENAMES} %{FILEMODES:perms} %{FILEUSERNAME}:%{FILEGROUPNAME} %{FILEFLAGS:fflags}\n]"
    )
    files = [line.strip() for line in query(f"--queryformat={form}").splitlines()]
    assert [line for line in files if not line.startswith("/usr/share/doc/kiln")] == [
        "/etc/kiln drwxr-xr-x root:root",
        "/etc/kiln/kiln.yaml -rw-r----- root:kiln cn",
        "/usr/bin/kiln -rwxr-xr-x root:root",
        f"/{UNIT} -rw-r--r-- root:root",
    ]
    for script, words in (
        ("PREIN", "useradd"),
        ("PREUN", "disable --now"),
        ("POSTTRANS", "try-restart"),
    ):
        text = query(f"--queryformat=%{{{script}}}")
        assert words in text
        run("sh", "-n", input=text)
    libraries = set(re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", BINARY)))
    required = {line.partition("(")[0] for line in query("--requires").splitlines()}
    assert len(libraries) > 10 and libraries | {"ca-certificates", "shadow-utils"} <= required


def test_a_build_from_a_git_url_runs_without_its_checkout(tmp_path):
    """It is of the last commit, and unoptimised to be quick."""
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "--depth=1", ROOT.as_uri(), clone)
    options = ["-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=None"]
    run("cmake", "--preset", "release", *options, cwd=clone)
    run("cmake", "--build", "--preset", "release", "--target", "kiln", cwd=clone)
    run("cmake", "--install", "build", "--prefix", prefix, cwd=clone)
    shutil.rmtree(clone)

    kiln = prefix / "bin/kiln"
    command = [kiln, "-server.http-listen-address=127.0.0.1", "-server.http-listen-port=0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(
                found[1]
                for line in server.stderr
                if (found := re.search(r"listening on (http://[\d.:]+)", line))
            )
            with closing(Client(url)) as client:
                client.ingest({"name": "hello"}, b"main;work 100").ok()
            assert "main;work 1000000000" in run(
                kiln, "query", "hello", "--url", url, "--format=folded"
            )
        finally:
            server.terminate()
    assert server.returncode == 0
