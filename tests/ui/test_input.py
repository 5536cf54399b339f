"""What people give the page: files, tenants, tokens, and mistakes."""

import gzip
import subprocess

import pytest

from harness import corpus, pprof
from harness.credentials import Tokens
from harness.page import number
from harness.server import BINARY, ROOT, wait_until

LABELS = {"__name__": "process_cpu", "service_name": "shop"}
FOLDED = "main;work 100\nmain;rest 50\n"


def choose(page, path):
    field = page.browser.call(
        "Runtime.evaluate", expression="document.querySelector('.drop input')"
    )
    page.browser.call(
        "DOM.setFileInputFiles", files=[str(path)], objectId=field["result"]["objectId"]
    )
    wait_for_upload(page, path)


def wait_for_upload(page, path):
    def has_ended():
        return "selector" in page.parameters() or path.name in page.text("[role=alert]")

    wait_until(has_ended, "the file is stored or refused")
    page.settle()


@pytest.mark.parametrize(
    "name, total_ns",
    [
        ("fleet/shop/cpu-000.pb.gz", None),
        ("formats/jdk17.jfr", 223 * 10**7),
        ("formats/node.cpuprofile", 5_054_980_000),
        ("formats/perf-native-flat.txt", 1_398_797_584),
        ("formats/pyspy-threads.speedscope.json", 20.58e9),
    ],
)
def test_a_file_of_any_format_is_uploaded_and_shown(page, show, name, total_ns):
    show("upload")
    choose(page, corpus.BUNDLED / name)
    total_ns = total_ns or float(corpus.totals(corpus.BUNDLED)[name]["cpu", "nanoseconds"])
    assert number(page.text(".flame .caption") or page.text()) == pytest.approx(
        total_ns, rel=0.0051
    )


@pytest.mark.parametrize(
    "content",
    [
        FOLDED.encode(),
        gzip.compress(FOLDED.encode()),
        ("\ufeff\n" + FOLDED).replace("\n", "\r\n").encode(),
        FOLDED.replace("main", "\x1b[1mmain").encode(),
    ],
    ids=["plain", "gzip", "windows", "colours"],
)
def test_folded_stacks_are_read_however_they_were_saved(page, show, tmp_path, content):
    (path := tmp_path / "my stacks, {é}.txt").write_bytes(content)
    show("upload")
    choose(page, path)
    assert [row[:2] for row in page.rows("Functions")[:2]] == [
        ["work", "1 s 66.7%"],
        ["rest", "500 ms 33.3%"],
    ]


def test_a_dropped_file_is_uploaded(page, show, tmp_path):
    (path := tmp_path / "stacks").write_text(FOLDED)
    show("upload")
    box = page.box(".drop")
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        page.browser.call(
            "Input.dispatchDragEvent", type=kind, x=box["x"] + 50, y=box["y"] + 50, data=data
        )
    wait_for_upload(page, path)
    assert page.text(".flame .caption") == "Total 1.5 s"


def test_a_bad_file_is_refused_with_the_cause(page, show, tmp_path):
    show("upload")
    cases = [(b"", "it is empty"), (gzip.compress(b"a 1")[:-9], "gzip"), (b"\x0a\xff\x01", "pprof")]
    cases += [(FOLDED.encode("utf-16"), "UTF-16"), (b"PERFILE2\0", "perf script")]
    for index, (content, cause) in enumerate(cases):
        (path := tmp_path / f"bad{index}").write_bytes(content)
        choose(page, path)
        assert page.text("[role=alert]").startswith(f"bad{index} was not stored")
        assert cause in page.text("[role=alert]")


def test_an_empty_kiln_gives_a_command_that_works(page, kiln):
    page.open(kiln.url, "services")
    subprocess.run(page.each("pre", "e.textContent")[0], shell=True, check=True, env={})
    page.click("button", "Refresh")
    assert [row[0] for row in page.rows("Services")] == ["hello"]


def test_mistakes_and_an_absent_server_are_explained(page, kiln, now):
    kiln.client().push(LABELS, pprof.cpu({"main": 1}, now))
    for view, parameters, message in [
        ("explore", {"selector": 'pod=~"("'}, "missing )"),
        ("explore", {"selector": "cart"}, "No samples match"),
        ("explore", {"from": "yesterday"}, "no range of time"),
        ("find", {"pattern": "absent"}, "No service ran"),
        ("regressions", {}, "Nothing has been found"),
        ("nowhere", {}, "no view called"),
    ]:
        page.open(kiln.url, view, parameters)
        assert message in page.text()
    kiln.stop()
    page.click("nav a", "Services")
    assert "kiln does not answer" in page.text("[role=alert]")


def test_a_selector_is_read_however_it_is_typed(page, show, api, now):
    api.push(LABELS, pprof.cpu({"main": 7}, now))
    api.push(LABELS | {"service_name": "cart"}, pprof.cpu({"main": 1}, now))
    for text in (
        " shop ",
        'service_name = "shop"',
        ' { service_name=~"sh.*", }\t',
        "{service_name='shop'}",
    ):
        show("explore", selector=text)
        assert page.text(".flame .caption") == "Total 7 ns", text


def test_it_asks_for_a_tenant_and_a_token(page, api, go_between, now):
    def guard(request, forward):
        request.headers.pop("accept-encoding", None)
        is_allowed = request.headers.get("authorization") == "Bearer s3cret"
        return forward() if is_allowed or ".v1." not in request.path else (401, b"who are you?")

    api.push(LABELS, pprof.cpu({"main": 1}, now))
    page.open(go_between(guard).url, "services")
    assert page.text("[role=alert]") == "who are you?"
    page.click("dialog[open] [name=token]")
    page.browser.press(*" s3cret ")
    page.click("dialog button", "Continue")
    assert "X-Scope-OrgID" in page.text("[role=alert]")
    page.click("dialog[open] [name=tenant]")
    page.browser.press(*api.tenant)
    page.click("dialog button", "Continue")
    assert [row[0] for row in page.rows("Services")] == ["shop"]
    assert page.parameters() == {"tenant": api.tenant}
    assert page.each("dialog", "e.open") == [False]


def test_a_token_alone_opens_its_tenant(page, start_kiln, tmp_path, now):
    tokens = Tokens(tmp_path / "tokens.yaml")
    token = tokens.add("a", "read", "write")
    kiln = start_kiln(tokens.flag)
    kiln.client(token=token).push(LABELS, pprof.cpu({"main": 1}, now))
    page.open(kiln.url, "services")
    assert "needs a token" in page.text("[role=alert]")
    page.click("dialog[open] [name=token]")
    page.browser.press(*token)
    page.click("dialog button", "Continue")
    assert [row[0] for row in page.rows("Services")] == ["shop"]
    page.open(kiln.url, "status")
    assert page.each("h2", "e.textContent")[-2].startswith("Profiles from")
    assert "the scope metrics" in page.text("[role=alert]")


def test_the_theme_is_remembered(page, kiln):
    page.open(kiln.url, "services")
    light = page.each("body", "getComputedStyle(e).backgroundColor")
    page.click("button", "Dark theme")
    page.open(kiln.url, "services")
    assert page.each("body", "getComputedStyle(e).backgroundColor") != light


def test_the_demo_has_services_that_say_so_and_a_regression(page, kiln):
    subprocess.run(
        [ROOT / "deploy/demo.sh", BINARY, kiln.url], check=True, env={"PATH": "/usr/bin:/bin"}
    )
    page.open(kiln.url, "services")
    names = sorted(row[0].removesuffix("Regressed") for row in page.rows("Services"))
    assert names == ["demo-analyzer", "demo-etcd", "demo-prometheus", "demo-shop"]
    page.open(kiln.url, "compare", {"base": 'version="1.4"', "head": 'version="1.5"'})
    assert page.rows("Changes")[0][0] == "main.computeDiscount"
