"""The manual's measured ablations against the files that `reproduce` wrote."""

import pandas as pd
import pytest

from mmspore.reproduction.definitions import read_table_config
from mmspore.reproduction.effects import find_base, find_effects
from mmspore.reproduction.lines import REPEAT, Line


@pytest.mark.parametrize("name", ["rice_ablation", "keypoint_ablation"])
def test_the_manual_quotes_the_tables_as_written(name, pytestconfig):
    root = pytestconfig.rootpath
    table = read_table_config(root / f"configs/tables/narrowed/{name}.py")
    rows = pd.read_csv(root / f"docs/results/{name}.csv")
    assert rows.model.tolist() == [row.name for row in table.rows]
    assert {*rows.budget} == {f"{table.budget} steps a row; 2 seeds"}

    def switches(effects):
        return effects.query("kind == 'switch' and column == 'AP50'").set_index("name")

    published = [
        Line(dict(model=row.model), [{"AP50": row.AP50_paper, REPEAT: n} for n in (0, 1)])
        for row in rows.itertuples()
    ]
    paper = switches(find_effects(published, ["AP50"], find_base([*rows.model]), None)).effect
    ours = switches(pd.read_csv(root / f"docs/results/{name}.effects.csv"))
    page = (root / "docs/reproducing.md").read_text(encoding="utf-8")
    assert len(ours) == 3
    for switch, found in ours.iterrows():
        figures = found.effect, found.low, found.high, paper[switch]
        assert f"| {switch} | {' | '.join(f'{each:+.3f}' for each in figures)} |" in page
