"""docs/limits.md says what the settings and the source do."""

import re

from harness.server import ROOT

DOCS = ROOT / "docs"
ROWS = [
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in (DOCS / "limits.md").read_text(encoding="utf-8").splitlines()
    if line.startswith("| ")
]
SECOND = 10**9
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
UNITS |= {"s": SECOND, "m": 60 * SECOND, "d": 86_400 * SECOND}
MACROS = {"KIB": 2**10, "MIB": 2**20, "GIB": 2**30}
MACROS |= {"NS_PER_SECOND": SECOND, "NS_PER_MINUTE": 60 * SECOND}


def quantity(text):
    number, unit = re.fullmatch(r"([\d,]+) ?(\w*)", text).groups()
    return int(number.replace(",", "")) * UNITS[unit]


def constant(name, path):
    """A product of numbers and of other macros, from that file or a header beside it."""
    if name.isdigit():
        return int(name)
    if name in MACROS:
        return MACROS[name]
    source = "".join(file.read_text() for file in (path, *path.parent.glob("*.h")))
    definition = re.search(rf"^#define {name} ([\w *()]+)", source, re.MULTILINE)[1]
    value = 1
    for factor in re.findall(r"\w+", definition):
        value *= constant(factor, path)
    return value


def test_it_has_the_default_of_every_setting_that_is_a_limit():
    # Another test holds the reference page to the binary.
    reference = (DOCS / "configuration.md").read_text(encoding="utf-8")
    defaults = dict(re.findall(r"^\| `(-[\w.-]+)` \|[^|]*\| `(\d\w*)` \|", reference, re.MULTILINE))
    listed = {flag.strip("`"): value for _, value, flag, _ in ROWS if flag.startswith("`-")}
    assert {flag: quantity(value) for flag, value in listed.items()} == {
        flag: quantity(defaults[flag]) for flag in listed
    }
    limits = {flag for flag in defaults if re.search(r"\.(max|reject)-|-limit|-burst", flag)}
    assert limits - {"-pyroscopedb.max-block-duration"} <= set(listed)


def test_it_has_the_value_of_every_constant_that_it_names():
    named = [(value, re.fullmatch(r"\[`(\w+)`\]\((.*)\)", cell)) for _, value, cell, _ in ROWS]
    links = [(value, *link.groups()) for value, link in named if link]
    assert len(links) > 40
    for value, name, path in links:
        assert quantity(value) == constant(name, DOCS / path), name
