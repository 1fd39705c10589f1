"""The paper's pairing: as many USE rows as IGNORE rows, and a loser for each of the latter."""

from collections import defaultdict

from empcurate.care.steps import Case, Steps
from empcurate.llm.runner import Runner
from empcurate.store.ids import draw
from empcurate.store.rejects import Reject
from empcurate.store.spool import Spool


def balance(cases: Spool[Case | Reject], steps: Steps, runner: Runner, seed: int) -> set[int]:
    """Add the losers, and return the indices of the cases that are surplus."""
    ranks: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)  # by split and decision
    for index, case in cases:
        if isinstance(case, Case) and case.gate_open and case.rows and case.helpful is not False:
            ranks[case.split, case.rows[0].winner.decision][index] = draw(seed, "balance", case.id)

    def kept(decision: str) -> set[int]:
        chosen: set[int] = set()
        for split in ("train", "test"):
            size = min(len(ranks[split, side]) for side in ("USE", "IGNORE"))
            own = ranks[split, decision]
            chosen.update(sorted(own, key=own.__getitem__)[:size])
        return chosen

    async def add_loser(index: int) -> None:
        case = cases[index]
        assert isinstance(case, Case)
        await steps.add_losers(case)
        if case.reject:  # the next in rank is then kept in its stead
            del ranks[case.split, "IGNORE"][index]
        cases[index] = case

    asked: set[int] = set()
    while indices := sorted(kept("IGNORE") - asked):
        runner.map("Losers", steps.teacher.model, add_loser, indices)
        asked.update(indices)
    return set().union(*ranks.values()) - kept("USE") - kept("IGNORE")
