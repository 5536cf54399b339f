"""Uploads that grow in one direction, to any size. None has a time, but for OTLP's."""

import json
import struct
from collections.abc import Iterable, Sequence

from harness.wire import field, message, packed, varint

OTLP = "/v1development/profiles"

_CPU = field(1, message(1, 2)) + field(11, message(1, 2))
_FIRST_TEXT = 4


def _pprof(parts: Iterable[bytes], texts: Iterable[str] = ()) -> bytes:
    """A CPU profile. Function 1 is named cpu, location 1 calls it, and string 3 is "key"."""
    symbols = field(5, message(1, 1)) + field(4, message(1, 0, 0, message(1)))
    strings = (field(6, text) for text in ("", "cpu", "nanoseconds", "key", *texts))
    return b"".join([_CPU, symbols, *parts, *strings])


def _sample(stack: Sequence[int], rest: bytes = b"") -> bytes:
    return field(2, message(packed(stack), b"\1") + rest)


def functions(count: int, id_step: int = 1) -> bytes:
    """Each has a sample of its own, below one root."""
    parts = []
    for number in range(count):
        own = (2 + number) * id_step
        parts += [
            field(5, message(own, _FIRST_TEXT + number)),
            field(4, message(own, 0, 0, message(own))),
            _sample([own, 1]),
        ]
    return _pprof(parts, (f"f{number}" for number in range(count)))


def repeats(count: int) -> bytes:
    """One sample, over and over."""
    return _pprof([_sample([1]) * count])


def deep(depth: int) -> bytes:
    return _pprof([field(2, message(b"\1" * depth, b"\1"))])


def label_values(count: int, name: str = "pod", first: int = 0) -> bytes:
    """A sample for each value. They are 16 hex digits, and so may be span IDs."""
    labels = (field(3, message(_FIRST_TEXT, _FIRST_TEXT + 1 + number)) for number in range(count))
    start = message(b"\1", b"\1")
    values = (f"{first + number + 1:016x}" for number in range(count))
    return _pprof((field(2, start + label) for label in labels), (name, *values))


def inlined(call_count: int, caller_count: int) -> bytes:
    """One location of so many inlined calls, called from so many addresses of one function."""
    line = field(4, message(1))
    parts = [field(4, message(2) + line * call_count)]
    for caller in range(3, 3 + caller_count):
        parts += [field(4, message(caller, 0, caller) + line), _sample([2, caller])]
    return _pprof(parts)


def sample_types(count: int, name_size: int) -> bytes:
    """They all have one long name."""
    strings = field(6, "") + field(6, "alloc" * (name_size // 5))
    return field(1, message(1)) * count + strings


def folded(count: int) -> bytes:
    return b"".join(b"main;f%d 1\n" % number for number in range(count))


def folded_deep(depth: int) -> bytes:
    return b";".join(b"f%d" % number for number in range(depth)) + b" 1\n"


def _node(name: bytes, value: int, child_count: int) -> bytes:
    return varint(len(name)) + name + varint(value) + varint(child_count)


def nodes(count: int) -> bytes:
    """As a trie or a tree."""
    return _node(b"", 0, count) + b"".join(_node(b"f%d" % number, 1, 0) for number in range(count))


def nodes_deep(depth: int, value: int = 0, name: bytes = b"f") -> bytes:
    """A chain. The last node has the value 1, and all others `value`."""
    return _node(b"", 0, 1) + _node(name, value, 1) * (depth - 1) + _node(b"f", 1, 0)


def perf_script(count: int, depth: int = 1) -> bytes:
    def sample(number: int) -> bytes:
        frames = (b"\t1 f%d+0x1 (a)\n" % (number + frame) for frame in range(depth))
        return b"a 1 1.0: 1 cpu-clock:\n" + b"".join(frames) + b"\n"

    return b"".join(map(sample, range(count)))


def cpuprofile(count: int, *, is_chain: bool = False, samples: Sequence[int] = ()) -> bytes:
    """Unless `samples` names some, every node has one."""
    items = [
        {"id": number, "callFrame": {"functionName": f"f{number}"}}
        | ({"parent": number - 1} if is_chain and number else {})
        for number in range(count)
    ]
    ids = list(samples or range(count))
    return json.dumps({"nodes": items, "samples": ids, "timeDeltas": [1] * len(ids)}).encode()


def _speedscope(frame_count: int, profile: dict[str, object]) -> bytes:
    file = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": f"f{number}"} for number in range(frame_count)]},
        "profiles": [{"unit": "nanoseconds"} | profile],
    }
    return json.dumps(file).encode()


def speedscope(count: int, depth: int = 1) -> bytes:
    samples = [[number] * depth for number in range(count)]
    return _speedscope(count, {"type": "sampled", "samples": samples, "weights": [1] * count})


def speedscope_events(depth: int, step: int = 0) -> bytes:
    """Opens that many frames, each `step` after the last, and then calls a leaf as often."""
    events = [{"type": "O", "frame": 0, "at": number * step} for number in range(depth)]
    for at in range(depth * step, depth * step + depth):
        events += [{"type": "O", "frame": 0, "at": at}, {"type": "C", "frame": 0, "at": at + 1}]
    return _speedscope(1, {"type": "evented", "events": events})


def _jfr_event(body: bytes) -> bytes:
    size = len(body) + 4
    return (
        bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) + body
    )


def _jfr_metadata() -> bytes:
    types = {  # Their IDs count from 2. A field has a name, a type, and is a key or an array.
        "long": [],
        "java.lang.String": [],
        "Class": [("name", 3, "")],
        "Method": [("type", 4, "key"), ("name", 3, "")],
        "Frame": [("method", 5, "key")],
        "Trace": [("frames", 6, "array")],
        "jdk.ObjectAllocationSample": [("stackTrace", 7, "key"), ("weight", 2, "")],
    }
    strings: dict[str, int] = {}

    def element(child_count: int, kind: str, attributes: dict[str, str]) -> bytes:
        words = [kind, *(word for pair in attributes.items() for word in pair)]
        first, *rest = (strings.setdefault(word, len(strings)) for word in words)
        return packed([first, len(attributes), *rest, child_count])

    tree = element(len(types), "root", {})
    marks = {"": {}, "key": {"constantPool": "true"}, "array": {"dimension": "1"}}
    for number, (name, fields) in enumerate(types.items(), 2):
        tree += element(len(fields), "class", {"id": str(number), "name": name})
        for own, kind, mark in fields:
            tree += element(0, "field", {"name": own, "class": str(kind)} | marks[mark])
    table = b"".join(b"\3" + varint(len(word)) + word.encode() for word in strings)
    return _jfr_event(packed([0, 0, 0, 0, len(strings)]) + table + tree)


def jfr(count: int, depth: int = 1) -> bytes:
    """A chunk of that many allocations, each in a method of its own that calls itself."""
    keys = [varint(number + 1) for number in range(count)]
    pools = [
        packed([4, 1, 1]) + b"\3\1C",
        packed([5, count]) + b"".join(key + b"\1\3\10%08d" % n for n, key in enumerate(keys)),
        packed([7, count]) + b"".join(key + varint(depth) + key * depth for key in keys),
    ]
    constants = _jfr_event(packed([1, 0, 0, 0, 0, len(pools)]) + b"".join(pools))
    events = b"".join(_jfr_event(b"\10" + key + b"\1") for key in keys)
    body, start = constants + events + _jfr_metadata(), 68
    words = start + len(body), start, start + len(constants) + len(events), 0, 0, 0, 10**9
    return b"FLR\0\0\2\0\0" + struct.pack(">7QI", *words, 1) + body


def otlp(
    time_ms: int, *, profiles: int = 1, stacks: int = 1, depth: int = 1, name: str = "cpu"
) -> bytes:
    """Each profile has a sample of each stack. `name` is that of their type."""
    numbers = range(1, 1 + stacks)
    dictionary = [field(number, b"") for number in (1, 2, 3, 7)]
    dictionary += [field(5, text) for text in ("", name, "count")]
    for number in numbers:
        dictionary += [
            field(2, field(3, message(number))),
            field(3, message(2 + number)),
            field(5, f"f{number}"),
            field(7, message(varint(number) * depth)),
        ]
    samples = b"".join(field(2, field(1, number) + field(4, b"\1")) for number in numbers)
    profile = field(1, message(1, 2)) + samples + b"\x19" + struct.pack("<Q", time_ms * 10**6)
    return field(1, field(2, field(2, profile) * profiles)) + field(2, b"".join(dictionary))
