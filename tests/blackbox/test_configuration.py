"""Flags, the YAML file and tenants' runtime overrides, as an operator meets them."""

import re
import subprocess
import time

import pytest

from harness import pprof
from harness.client import CPU, ApiError, Query
from harness.server import BINARY, ROOT, StartError

LABELS = {"__name__": "process_cpu", "service_name": "shop"}

# What Pyroscope's Helm chart passes to a single binary, less the paths and the port.
CHART_FLAGS = [
    "-target=all",
    "-self-profiling.disable-push=true",
    "-memberlist.cluster-label=default-pyroscope",
    "-memberlist.join=127.0.0.1:7946",
    "-log.level=debug",
    "-architecture.storage=v1",
    "-write-path=ingester",
]


def printed(flag, folder):
    """What kiln prints for a flag that must make it exit at once, having touched nothing."""
    command = [BINARY, "-server.http-listen-address=127.0.0.1", flag]
    result = subprocess.run(command, cwd=folder, capture_output=True, timeout=10)
    assert (result.returncode, result.stderr, list(folder.iterdir())) == (0, b"", [])
    return result.stdout.decode()


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def replace(path, text):
    """Changes a file in one step, as Kubernetes does."""
    fresh = path.with_suffix(".new")
    fresh.write_text(text)
    fresh.replace(path)


def test_the_reference_page_is_current(tmp_path):
    page = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert page == printed("-config.reference", tmp_path), (
        "run: build/kiln -config.reference > docs/configuration.md"
    )


def test_help_version_and_modules_print_and_exit(tmp_path):
    assert re.fullmatch(r"kiln \d+\.\d+\.\d+\n", printed("--version", tmp_path))
    assert printed("-modules", tmp_path).startswith("all\ndistributor\ningester\n")
    common, everything = printed("-h", tmp_path), printed("-help-all", tmp_path)
    assert "  -server.http-listen-port=4040\n" in common
    assert "-validation.reject-newer-than" not in common
    assert "  -validation.reject-newer-than=10m\n" in everything


def test_every_default_that_help_shows_can_be_given_back(start_kiln, tmp_path, now):
    flags = re.findall(r"^  (-\S+=\S*)$", printed("-help-all", tmp_path), re.MULTILINE)
    assert len(flags) > 50
    kiln = start_kiln(*(flag for flag in flags if not flag.startswith("-server.http-listen-")))
    kiln.client().push(LABELS, pprof.cpu({"main": 1}, now))
    assert "level=warn" not in kiln.log()


def test_the_examples_of_the_reference_page_work(start_kiln, tmp_path, now):
    page = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    settings, overrides = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    (tmp_path / "kiln.yaml").write_text(settings)
    (tmp_path / "overrides.yaml").write_text(overrides)
    client = start_kiln(
        f"-config.file={tmp_path}/kiln.yaml", f"-runtime-config.file={tmp_path}/overrides.yaml"
    ).client()
    old = now - 60 * 86_400_000
    client.push(LABELS | {"pod_template_hash": "1", "pod": "a"}, pprof.cpu({"main": 1}, old))
    assert [name for name in client.label_names(old, old) if name.startswith("pod")] == ["pod"]


def test_a_pyroscope_installation_starts_with_one_warning_per_unused_setting(start_kiln, tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text(
        "analytics:\n  reporting_enabled: false\n"
        "memberlist:\n  bind_port: 7946\n  cluster_label: a\n"
        "tracing:\n"
        "limits:\n  max_global_series_per_tenant: 5000\n"
    )
    kiln = start_kiln(f"-config.file={file}", *CHART_FLAGS, "-write-path=ingester")
    assert re.findall(r'level=warn msg="(.*) is ignored', kiln.log()) == [
        f"{file}:3: memberlist",
        f"{file}:8: limits.max_global_series_per_tenant",
        "-memberlist.cluster-label",
        "-memberlist.join",
        "-architecture.storage",
        "-write-path",
    ]


def test_a_file_saved_on_windows_sets_the_prefix_from_the_environment(
    start_kiln, tmp_path, monkeypatch, now
):
    file = tmp_path / "kiln.yaml"
    file.write_bytes("\ufeff# Réglages\r\n\r\nstorage:\r\n  prefix: ${CLUSTER}/profiles/".encode())
    monkeypatch.setenv("CLUSTER", "east")
    kiln = start_kiln("--config.file", str(file), "--config.expand-env")
    client = kiln.client()
    client.push(LABELS, pprof.cpu({"main": 3}, now))
    client.flush()
    assert {path.relative_to(kiln.bucket).parts[:2] for path in kiln.bucket_files()} == {
        ("east", "profiles")
    }
    assert client.stacks(Query(CPU, "{}", now, now)) == {"main": 3}


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-validation.max-profile-size=1", "unknown flag -validation.max-profile-size;"),
        ("-target=ingester", "find one another through etcd"),
        ("-storage.backend=swift", "filesystem, s3, gcs, azure"),
        ("-server.http-tls-cert-path=cert.pem", "go together"),
        ("-distributor.replication-factor=3", "keeps one copy"),
        ("-memory-limit=1MiB", "less than 64MiB"),
        ("-config.file=none.yaml", "none.yaml: No such file"),
        ("-config.file=.", "Is a directory"),
        ("-config.file=../typo.yaml", "typo.yaml:2: limits.retention: unknown key"),
        ("-runtime-config.file=../typo.yaml", "typo.yaml:1: limits: unknown key"),
    ],
)
def test_a_bad_setting_stops_start_up_before_anything_is_stored(
    start_kiln, tmp_path, flag, message
):
    (tmp_path / "typo.yaml").write_text("limits:\n  retention: 1d\n")
    with pytest.raises(StartError, match="exit status [12]") as failure:
        start_kiln(flag)
    assert message in str(failure.value)
    assert not list(tmp_path.glob("*/data"))


def test_overrides_are_reloaded_and_a_bad_file_keeps_the_last_good_ones(start_kiln, tmp_path, now):
    file = tmp_path / "overrides.yaml"
    replace(file, "overrides: {}")
    kiln = start_kiln(f"-runtime-config.file={file}", "-runtime-config.reload-period=1ms")
    client = kiln.client()

    def accepts():
        try:
            client.push(LABELS, pprof.cpu({"a": 1, "b": 1}, now))
        except ApiError as refusal:
            assert "max-profile-stacktrace-samples" in refusal.message
            return False
        return True

    assert accepts()
    replace(file, "overrides:\n  anonymous:\n    max_profile_stacktrace_samples: 1\n")
    wait_for(lambda: not accepts())

    replace(file, "overrides:\n  anonymous:\n    max_profile_stacktrace_samples: many\n")
    wait_for(lambda: f"{file}:3: limits.max_profile_stacktrace_samples: 'many'" in kiln.log())
    assert not accepts()

    replace(file, "overrides:\n")
    wait_for(accepts)
