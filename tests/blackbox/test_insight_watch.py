"""The watcher: which versions it compares, and what becomes of a finding."""

import shutil

import pytest

from harness import pprof
from harness.client import CPU, DAY_MS
from harness.insight import INSIGHT, WATCHFUL, changed, findings, push_run, wait_for_pass
from harness.server import StartError, free_port, wait_until

MINUTE_MS = 60_000


def judged(client, **more):
    wait_for_pass(client)
    listed = findings(client, withUnregressed=True, **more)
    return {
        (f["baselineVersion"], f["headVersion"], f["comparison"]["verdict"][8:]) for f in listed
    }


def steady(client, version, start, count, slow=1, service="s", step=5000):
    labels = {"__name__": "process_cpu", "service_name": service, "version": version}
    stacks = {"main;a": 60, "main;b": 30, "main;c": 10 * slow}
    client.push(labels, *(pprof.cpu(stacks, start + step * n) for n in range(count)))


def test_a_slower_version_is_found_once_and_is_open_while_it_runs(start_kiln, now):
    kiln = start_kiln(*WATCHFUL)
    client = kiln.client()
    for number, run in enumerate(["before", "before-control", "after"]):
        labels = {"service_name": "shop", "service_git_ref": run, "version": f"v{number}"}
        push_run(client, run, labels, now - (10 - 3 * number) * MINUTE_MS)
    expected = {("before", "before-control", "UNCHANGED"), ("before-control", "after", "REGRESSED")}
    assert judged(client) == expected
    (finding,) = findings(client)
    assert (finding["serviceName"], finding["versionLabel"]) == ("shop", "service_git_ref")
    assert changed(finding["comparison"]) == ["main.computeDiscount"]
    assert client.call(INSIGHT + "Compare", finding["request"]) == finding["comparison"]
    assert findings(client, onlyOpen=True, serviceName="shop") == [finding]
    assert findings(client, serviceName="other") == []
    gauge = (
        f'kiln_regression_impact_ratio{{tenant="anonymous",service_name="shop",profile_type="{CPU}",'
        'version="after",baseline_version="before-control",'
        'function="main.computeDiscount",kind="self"}'
    )
    metrics = client.metrics()
    assert metrics[gauge] == finding["comparison"]["changes"][0]["impact"]
    assert metrics['kiln_regressions_open{tenant="anonymous"}'] == 1

    client.flush()
    kiln.restart_without_data()
    assert judged(kiln.client()) == expected
    assert findings(kiln.client()) == [finding]
    assert gauge in kiln.client().metrics()

    kiln.flags.append("-watch.idle-timeout=1m")
    kiln.restart()
    client = kiln.client()
    wait_for_pass(client)
    del finding["open"]
    assert (findings(client), findings(client, onlyOpen=True)) == ([finding], [])
    assert gauge not in client.metrics()
    assert client.metrics()['kiln_regressions_open{tenant="anonymous"}'] == 0


def test_a_version_waits_for_enough_data_and_its_start_is_left_out(start_kiln, now):
    client = start_kiln(*WATCHFUL, "-watch.warm-up=1m").client()
    start = now - 10 * MINUTE_MS
    for service in "brief", "rare", "cold":
        steady(client, "1", start - 5 * MINUTE_MS, 50, service=service)
    steady(client, "2", start, 200, slow=2, service="brief", step=500)
    steady(client, "2", start, 9, slow=2, service="rare", step=30_000)
    steady(client, "2", start, 11, slow=9, service="cold")
    assert judged(client) == set()
    steady(client, "2", start + MINUTE_MS, 20, service="cold")
    steady(client, "2", start + 100_000, 10, slow=2, service="brief")
    steady(client, "2", start + 5 * MINUTE_MS, 3, slow=2, service="rare")
    assert judged(client, serviceName="cold") == {("1", "2", "UNCHANGED")}
    assert sorted(finding["serviceName"] for finding in findings(client)) == ["brief", "rare"]


def test_the_version_before_is_the_last_that_really_ran(start_kiln, now):
    client = start_kiln(*WATCHFUL, "-watch.idle-timeout=1h").client()
    # The second is rolled back, and the third crashes at once.
    history = [("1", 20, 1), ("2", 20, 3), ("1", 20, 1), ("3", 2, 1), ('4 "\\\t é', 20, 2)]
    for number, (version, count, slow) in enumerate(history):
        steady(client, version, now - (30 - 4 * number) * MINUTE_MS, count, slow)
    # Two that have always run side by side are not new.
    for version, slow in ("a", 1), ("b", 2):
        start = now - DAY_MS - (20 - 15 * slow) * MINUTE_MS - 15 * MINUTE_MS
        steady(client, version, start, 1440, slow, "pair", MINUTE_MS)
    assert judged(client) == {("1", "2", "REGRESSED"), ("1", history[-1][0], "REGRESSED")}


def test_the_first_of_two_findings_stands_and_old_ones_expire(start_kiln, now):
    kiln = start_kiln(*WATCHFUL)
    client = kiln.client()
    steady(client, "1", now - 10 * MINUTE_MS, 20)
    steady(client, "2", now - 5 * MINUTE_MS, 20, slow=2)
    wait_for_pass(client)
    folder = kiln.bucket / "anonymous/findings"
    (first,) = folder.iterdir()
    time, rest = first.name.split("-", 1)
    shutil.copyfile(first, folder / f"{int(time) + 1}-{rest}")
    assert len(findings(client)) == 1
    shutil.copyfile(first, folder / f"{now - 32 * DAY_MS}-{'0' * 24}-r")
    (folder / "notes.txt").write_text("not a finding")
    wait_for_pass(client)
    assert sorted(folder.iterdir()) == [first, folder / "notes.txt"]


def test_a_finding_that_cannot_be_read_still_counts_as_open(start_kiln, now):
    kiln = start_kiln(*WATCHFUL)
    client = kiln.client()
    steady(client, "1", now - 10 * MINUTE_MS, 20)
    steady(client, "2", now - 5 * MINUTE_MS, 20, slow=2)
    wait_for_pass(client)
    (stored,) = (kiln.bucket / "anonymous/findings").iterdir()
    stored.write_bytes(b"damaged")
    wait_for_pass(client)
    assert client.metrics()['kiln_regressions_open{tenant="anonymous"}'] == 1
    assert stored.name in kiln.log()


def test_the_gauges_of_many_findings_are_bounded_and_all_are_counted(start_kiln, now):
    kiln = start_kiln(*WATCHFUL)
    client = kiln.client()
    for number in range(110):
        for slow, minutes in (1, 10), (3, 5):
            labels = {"__name__": "process_cpu", "service_name": f"s{number}", "version": str(slow)}
            stacks = {"a": 600, "b": 300} | {str(n) * 1000: 10 * slow for n in range(10)}
            start = now - minutes * MINUTE_MS
            client.push(labels, *(pprof.cpu(stacks, start + 8000 * n) for n in range(10)))
    wait_for_pass(client)
    assert client.metrics()['kiln_regressions_open{tenant="anonymous"}'] == 110
    assert 2**20 < len(client.get("/metrics").body) < 1.1 * 2**20
    assert "over the limit of 1048576 bytes" in kiln.log()


def test_tenants_are_watched_apart_and_by_the_label_that_is_set(start_kiln, now):
    kiln = start_kiln(*WATCHFUL, "-auth.multitenancy-enabled", "-watch.version-labels= x, build")
    for tenant, run in ("a", "after"), ("b", "before-control"):
        for minutes, name in (10, "before"), (5, run):
            labels = {"service_name": "shop", "build": name, "version": "same"}
            push_run(kiln.client(tenant), name, labels, now - minutes * MINUTE_MS)
    kiln.client().flush()
    wait_for_pass(kiln.client(), 10)
    assert judged(kiln.client("a")) == {("before", "after", "REGRESSED")}
    assert judged(kiln.client("b")) == {("before", "before-control", "UNCHANGED")}


def test_an_absent_alertmanager_is_logged_without_its_password(start_kiln, now):
    url = f"http://kiln:secret@127.0.0.1:{free_port()}"
    kiln = start_kiln(*WATCHFUL, f"-watch.alertmanager-url={url}")
    client = kiln.client()
    steady(client, "1", now - 10 * MINUTE_MS, 20)
    steady(client, "2", now - 5 * MINUTE_MS, 20, slow=2)
    failures = 'kiln_watch_steps_total{step="alert",result="failure"}'
    wait_until(lambda: failures in client.metrics() and "/api/v2/alerts" in kiln.log(), "it fails")
    assert "secret" not in kiln.log()
    assert len(findings(client, onlyOpen=True)) == 1


@pytest.mark.parametrize(
    "flag", ["-watch.alertmanager-url=alerts:9093", "-watch.profile-types=cpu"]
)
def test_a_bad_setting_stops_the_start(start_kiln, flag):
    with pytest.raises(StartError, match=flag.partition("=")[0]):
        start_kiln(flag)
