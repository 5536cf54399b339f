"""Numbered profiles, and what has been promised about each."""

import itertools
from collections import Counter

from harness import pprof
from harness.client import CPU, DAY_MS, Client, Query, noon_yesterday_ms

NOON = noon_yesterday_ms()
# It never reaches today, where a kiln with default flags stores profiles of its own.
EVERYTHING = Query(CPU, "{}", NOON - 2 * DAY_MS, NOON + DAY_MS // 2)


class Ledger:
    """A profile has a frame of its own, which tells how often it was counted, and a stack that it
    shares, which is lost if symbols that an earlier profile brought are.
    """

    def __init__(self, service_count: int = 3) -> None:
        self.numbers = itertools.count()
        self.sent: set[int] = set()
        self.owed: set[int] = set()  # Acknowledged, or once seen in an answer.
        self._service_count = service_count

    @staticmethod
    def stacks(number: int) -> dict[str, int]:
        return {f"main;route{number % 17};p{number}": 1, f"main;shared{number % 5}": number + 1}

    def send(self, client: Client, number: int | None = None) -> None:
        """Sends a new profile, or else the same request again."""
        number = next(self.numbers) if number is None else number
        labels = {"__name__": "process_cpu", "service_name": f"s{number % self._service_count}"}
        time_ms = NOON - number % 2 * DAY_MS + number // 8  # A cut makes a block for each day.
        self.sent.add(number)
        client.push(labels | {"pod": f"p{number % 4}"}, pprof.cpu(self.stacks(number), time_ms))
        self.owed.add(number)

    def check(self, client: Client) -> set[int]:
        """Returns the profiles that an answer holds."""
        owed = self.owed.copy()
        merged = client.stacks(EVERYTHING)
        held = {int(stack.rpartition(";p")[2]) for stack in merged if ";p" in stack}
        assert held >= owed, f"profiles are lost: {owed - held}"
        assert held <= self.sent, f"profiles were never sent: {held - self.sent}"
        expected: Counter[str] = Counter()
        for number in held:
            expected.update(self.stacks(number))
        assert merged == expected, (
            f"too much of {Counter(merged) - expected}, too little of {expected - Counter(merged)}"
        )
        return held
