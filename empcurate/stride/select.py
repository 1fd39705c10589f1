"""STRIDE-ED: the best rows, then a quota for each strategy. It makes no model calls."""

import logging
from collections import Counter

from empcurate.store.folder import Folder, require_dataset
from empcurate.store.result import Result
from empcurate.store.step import open_step
from empcurate.store.workbench import open_workbench
from empcurate.stride.arithmetic import choose
from empcurate.stride.settings import SelectSettings
from empcurate.stride.tables import ANNOTATIONS, SCORES, STUDENT, student_row

log = logging.getLogger(__name__)


def select(settings: SelectSettings) -> Result:
    require_dataset(settings.dataset)
    with open_step("select", settings.dataset, settings) as step:
        folder = Folder(settings.dataset)
        bench = step.resources.enter_context(open_workbench(step.scratch))
        for name, schema in (("annotations", ANNOTATIONS), ("scores", SCORES)):
            step.read_from(folder, name)
            bench.view(name, folder.path, folder.shards(name), schema)
        rows = "annotations LEFT JOIN (SELECT id, score FROM scores) USING (id)"

        before = dict(bench.run("SELECT strategies[1], count(*) FROM annotations GROUP BY ALL"))
        known = folder.manifest.fact("strategy_set")
        demand = {name: count * known[name]["level"] for name, count in before.items()}
        top = bench.run(
            f"""SELECT id, strategies[1] FROM {rows} WHERE split = 'train' AND score IS NOT NULL
                ORDER BY score DESC, id LIMIT {settings.top}"""
        )
        chosen = dict(
            top[place] for place in choose([main for _, main in top], demand, settings.size)
        )
        if len(chosen) < settings.size:
            log.warning(
                "%d rows were asked for, and only %d scored training rows are within --top; all of "
                "them are selected.",
                *(settings.size, len(chosen)),
            )

        selected, mix = step.table("selected", STUDENT), step.table("mix", STUDENT)
        for batch in bench.batches(f"FROM {rows} ORDER BY place", 4096):
            for annotation in batch.to_pylist():
                row = student_row(annotation, thinking=annotation["id"] in chosen)
                mix.add(row, row["split"])
                if row["id"] in chosen:
                    selected.add(row)
        in_top, after = Counter(main for _, main in top), Counter(chosen.values())
        distribution = {
            name: {"before": before[name], "top": in_top[name], "after": after[name]}
            for name in known
            if name in before
        }
        return step.finish(
            {"asked": settings.size, "selected": len(chosen), "strategies": distribution}
        )
