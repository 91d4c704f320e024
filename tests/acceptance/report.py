"""Prints what a run finds, and cleans up after it."""

from collections.abc import Callable, Iterable, Sequence

from acceptance.load import Tally

Verdict = tuple[str, bool, str]  # what was tried, whether it holds, and what was seen

CREATE = "Create a pool"
REPLACE = "Replace it under load"
ROLL = "Roll it behind a balancer"
DESTROY = "Destroy it"


def judge(what: str, tally: Tally) -> Verdict:
    return what, tally.failed == 0, f"{tally.failed} of {tally.sent} requests failed"


def report(
    name: str, planned: Sequence[str], verdicts: Iterable[Verdict], clean_ups: Sequence[Callable[[], object]]
) -> bool:
    """Prints a line for each of `planned`. True if all of them hold, and nothing is left."""
    print(f"The pools, balancer and workloads that this run makes are named {name}.", flush=True)
    found: dict[str, bool] = {}
    try:
        for what, holds, seen in verdicts:
            found[what] = holds
            print(f"{'ok' if holds else 'FAILED':9} {what}: {seen}", flush=True)
    except (Exception, KeyboardInterrupt) as error:
        print(f"The run stopped: {error or 'interrupted'}", flush=True)
    is_clean = True
    for clean_up in clean_ups:
        try:
            clean_up()
        except Exception as error:
            is_clean = False
            print(f"Could not clean up: {error}\nRemove by hand all that is named {name}.")
    untried = [what for what in planned if what not in found]
    for what in untried:
        print(f"not tried {what}")
    print("Please send these lines to the project, whatever they say.")
    return is_clean and not untried and all(found.values())
