"""Whom the collector watches, what it calls them, and what it says when it cannot."""

import json
import shutil
import subprocess

import pytest

from harness import watched
from harness.server import Server, StartError, wait_until


def inside(cgroup, *command):
    cgroup.mkdir(parents=True, exist_ok=True)
    return "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, *command


def executables(store):
    return {series["executable"] for series in store.series()}


def test_only_the_listed_processes_are_sampled(tmp_path, work, run, watch):
    first, second, _ = (run(shutil.copy(work, tmp_path / name)) for name in ("a", "b", "c"))
    store = watch(first, f"-agent.ebpf.pids={first.pid}, {second.pid}", "-agent.ebpf.off-cpu")
    store.steady_stacks(1)
    assert executables(store) == {"a", "b"}
    assert store.api.metrics()["kiln_ebpf_processes"] == 2


def test_kiln_is_not_added_to_its_own_profiles(cgroup, tmp_path, work, run, watch):
    store = watch(run(*inside(cgroup, shutil.copy(work, tmp_path / "kiln"))))
    store.steady_stacks(0.1)
    assert [series["service_name"] for series in store.series()] == ["kiln-ebpf"]


def test_a_cgroups_processes_become_services(cgroup, tmp_path, work, run, watch):
    in_pod, in_docker, nameless = "a1" * 32, "b2" * 32, "c3" * 32
    logs = tmp_path / "host/var/log/containers"
    docker = tmp_path / "host/var/lib/docker/containers" / in_docker
    logs.mkdir(parents=True)
    docker.mkdir(parents=True)
    (docker / "config.v2.json").write_text(json.dumps({"ID": in_docker, "Name": "/cache"}))
    run(shutil.copy(work, tmp_path / "outside"))
    store = watch(cgroup, f"-agent.ebpf.host-root={tmp_path}/host", "-agent.ebpf.node-name=n1")
    for folder in (
        f"kubepods.slice/kubepods-pod12_34.slice/cri-containerd-{in_pod}.scope",
        f"system.slice/docker-{in_docker}.scope",
        f"machine.slice/libpod-{nameless}.scope",
        "system.slice/postgresql@15-main.service",
    ):
        run(*inside(cgroup / folder, work))

    def found():
        return [series for series in store.series() if series["executable"] == "work"]

    # The kubelet may link the log after the container has started.
    wait_until(lambda: len(found()) == 4, "each has been sampled")
    (logs / f"cart-7d9f-x2_shop_web-app-{in_pod}.log").symlink_to("nowhere")
    wait_until(lambda: len(found()) == 5, "the pod has its name")
    pod = {"namespace": "shop", "pod": "cart-7d9f-x2", "container": "web-app"}
    for labels in (
        {"service_name": "shop/web-app"} | pod,
        {"service_name": "work", "container": in_pod[:12]},
        {"service_name": "cache", "container": "cache"},
        {"service_name": "work", "container": nameless[:12]},
        {"service_name": "postgresql", "systemd_unit": "postgresql@15-main.service"},
    ):
        assert labels | {"node": "n1", "executable": "work"} in found()
    assert "outside" not in executables(store)


def test_a_process_that_has_ended_keeps_its_names_and_is_forgotten(work, run, watch):
    process = run(work)
    store = watch(process, "-agent.ebpf.collect-interval=2s")
    before = process.cpu_ns()
    wait_until(lambda: process.cpu_ns() - before > 4e8, "it has run")
    process.close()
    wait_until(store.stacks, "the round ends")
    assert any(";main;work;heavy" in stack for stack in store.stacks())
    tables = "kiln_ebpf_unwind_table_bytes"
    wait_until(lambda: store.api.metrics().get(tables), "its tables are counted")
    wait_until(lambda: store.api.metrics()[tables] == 0, "its tables are freed")
    assert store.api.metrics()["kiln_ebpf_processes"] == 0


def test_an_agent_with_the_listed_capabilities_sends_to_a_server(
    tmp_path, work, run, store, agent_flags
):
    # The program is another user's, in a folder that only that user can enter.
    (tmp_path / "files").mkdir()
    shutil.copy(work, tmp_path / "files")
    script = "chown 65534 . && chmod 700 . && exec setpriv --reuid=65534 --pdeathsig=KILL ./work"
    process = run(*watched.contained(tmp_path / "files", "sh", "-c", f"{script} kernel"))
    flags = f"-agent.server-address={store.server.url}", f"-agent.ebpf.pids={process.pid}"
    agent = Server(tmp_path / "agent", "-target=agent", *agent_flags, *flags)
    granted = "+bpf,+perfmon,+sys_ptrace,+dac_read_search,+syslog,+checkpoint_restore"
    agent.wrapper = ["setpriv", f"--bounding-set=-all,{granted}"]
    with agent:
        stacks = store.steady_stacks(0.3)
        assert any(";main;read_zeros;" in stack and ";vfs_read;" in stack for stack in stacks)
        assert "grant" not in agent.log()


def test_an_agent_in_a_pid_namespace_sees_its_processes(tmp_path, work, store, agent_flags):
    flags = f"-agent.server-address={store.server.url}", "-agent.ebpf.pids=2"
    agent = Server(tmp_path / "agent", "-target=agent", *agent_flags, *flags)
    namespace = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    agent.wrapper = [*namespace, "sh", "-c", '"$0" & exec "$@"', str(work)]
    agent.start()
    try:
        assert any(";main;work;heavy" in stack for stack in store.steady_stacks(0.3))
        assert "hostPID: true" in agent.log()
    finally:
        agent.kill()


def test_without_the_kernels_addresses_its_frames_become_one(
    tmp_path, work, run, store, agent_flags
):
    flags = (
        f"-agent.server-address={store.server.url}",
        f"-agent.ebpf.pids={run(work, 'kernel').pid}",
    )
    agent = Server(tmp_path / "agent", "-target=agent", *agent_flags, *flags)
    agent.wrapper = ["setpriv", "--bounding-set=-syslog"]
    probe = [*agent.wrapper, "head", "-n1", "/proc/kallsyms"]
    if int(subprocess.check_output(probe).split()[0], 16):
        pytest.skip("this kernel shows its addresses to all")
    with agent:
        stacks = store.steady_stacks(0.3)
        assert max(stacks, key=stacks.get).endswith(";main;read_zeros;read;[kernel]")
        assert "grant CAP_SYSLOG" in agent.log()


def test_a_jit_map_outlasts_its_process_and_namespaces(program, run, watch):
    program("node")
    process = run(*watched.contained(watched.SOURCES, *watched.node("work.js")))
    store = watch(process, "-agent.ebpf.collect-interval=3s")
    before = process.cpu_ns()
    wait_until(lambda: process.cpu_ns() - before > 8e8, "it has run")
    process.close()
    wait_until(store.stacks, "the round ends")
    assert any("heavy /tmp/work.js" in stack for stack in store.stacks())


@pytest.mark.parametrize(
    ("dropped", "advice"),
    [
        ("-bpf,-perfmon", "grant CAP_BPF and CAP_PERFMON"),
        ("-bpf", "grant CAP_BPF"),
        ("-perfmon", "grant CAP_PERFMON"),
    ],
)
def test_a_missing_privilege_is_named(dropped, advice, tmp_path, work, run, agent_flags):
    agent = Server(tmp_path, *agent_flags, f"-agent.ebpf.pids={run(work, 'hang').pid}")
    agent.wrapper = ["setpriv", f"--bounding-set=-sys_admin,{dropped}"]
    with pytest.raises(StartError, match=f"exit status 1:(?s:.*)eBPF: run as root, or {advice}"):
        agent.start()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("pids=web", "is not a process ID"),
        ("pids=,", "is not a process ID"),
        ("pids=0", "is not a process ID"),
        ("pids=2147483647", "find process 2147483647: No such process"),
        ("cgroup=.", "is not in a cgroup v2 file system"),
        ("cgroup=absent", "open absent: No such file"),
    ],
)
def test_a_bad_restriction_stops_the_start(flag, message, work, run, watch):
    with pytest.raises(StartError, match=message):
        watch(run(work, "hang"), f"-agent.ebpf.{flag}")


def test_the_programs_load_while_kiln_profiles_itself(work, run, watch):
    store = watch(run(work), "-agent.ebpf.off-cpu", "-self-profiling.disable-push=false")
    wait_until(lambda: store.stacks('{executable="work"}'), "it has been sampled")
