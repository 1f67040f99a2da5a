"""From a table's rows to the runs that they need. A run that several rows name is made once."""

import json
import logging
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine import Config

from mmspore.datasets.training_data import forget_sources
from mmspore.engine.config.data_setup import set_data
from mmspore.engine.config.files import load_config
from mmspore.engine.config.smoke import smoke_options
from mmspore.engine.config.tree import nested_dicts
from mmspore.engine.runner.runner import BEST
from mmspore.errors import UserError
from mmspore.io.config_files import CONFIGS
from mmspore.io.results.store import digest

from .catalogue import checked_budget
from .data import Dataset
from .definitions import Row, TableConfig, read_table_config
from .fingerprints import Sources, config_digest
from .workers import RESULT

log = logging.getLogger(__name__)
SMOKE_STEPS = 2
_CONTENTS = dict(
    stems="stem sections with the classes small, big, in and out",
    spores="spores",
    germination="classes that tell germinated spores from others (see --germinated)",
    keypoints="germinated spores with the points Head1, Head2, Tail1 and Tail2",
)


@dataclass(frozen=True)
class Settings:
    """The user's options. `data` holds those that go into a config's `data`."""

    out: Path
    data: Mapping[str, Any]
    seeds: int
    options: Mapping[str, Any]
    imports: Sequence[str]
    folds: int | None = None


@dataclass(eq=False)
class Run:
    """One config, trained and scored with one seed and fold. Its inputs name its folder."""

    name: str
    cfg: Config
    dataset: Dataset
    seed: int
    steps: int | None
    # Digests of the config, data, budget and source.
    inputs: dict[str, str]
    folder: Path
    # Whether a table measures with the weights, besides reading their scores.
    measures: bool = False

    @property
    def done(self) -> bool:
        return (self.folder / RESULT).is_file() and (
            not self.measures or (self.folder / BEST).is_file()
        )

    @property
    def pretraining(self) -> str:
        """Read from the model itself, as words in a config outlive what they describe."""
        if weights := self.cfg.get("load_from"):
            return Path(weights).name
        names = []
        for part in nested_dicts(self.cfg.model):
            if part.get("type") == "Pretrained":
                names.append(part.get("checkpoint"))
            elif given := part.get("pretrained"):
                names.append(part.get("model_name", part.get("type")) if given is True else given)
        paper = self.cfg.get("paper_pretraining")
        return (", ".join(map(str, names)) or "none") + (f" in place of {paper}" if paper else "")

    def changes(self) -> list[str]:
        """What differs from the most alike finished run of this config and seed."""
        alike = self.folder.name.rpartition("-")[0]
        earlier = [
            json.loads(path.read_bytes())["inputs"]
            for path in self.folder.parent.glob(f"*/{RESULT}")
            if path.parent.name.rpartition("-")[0] == alike
        ]
        differing = ([k for k, v in self.inputs.items() if old.get(k) != v] for old in earlier)
        return min(differing, key=len, default=[])


@dataclass(frozen=True, eq=False)
class Plan:
    table: TableConfig
    budget: int | str
    # The table's own data, which is its first row's if it names none.
    dataset: Dataset
    folds: int | None = None
    # By row name, then by seed and fold: the row's model, and its keypoint model if it has one.
    runs: dict[str, list[tuple[Run, ...]]] = field(default_factory=dict)

    @property
    def smoke(self) -> bool:
        return self.budget == "smoke"

    @property
    def all_runs(self) -> list[Run]:
        return [run for seeds in self.runs.values() for models in seeds for run in models]

    def lacks(self, named: bool) -> str | None:
        """What the table needs that its data has not. One that was `named` takes any subject."""
        if self.folds and self.table.rows and (self.table.kind != "scores" or self.table.blend):
            return "one split: --folds suits tables of scores that do not blend"
        subject = [] if named else [self.table.subject]
        for need in filter(None, [*subject, *self.table.needs]):
            if need not in self.dataset.contents:
                return f"{_CONTENTS.get(need, need)}; {self.dataset.source.name} has none"
        return None


class Planner:
    def __init__(self, settings: Settings) -> None:
        forget_sources()
        self.settings = settings
        self.sources = Sources(settings.imports)
        self._configs: dict[Path, Config] = {}
        self._datasets: dict[str, Dataset] = {}
        self._runs: dict[str, Run] = {}

    def outlines(self, paths: Mapping[Path, bool], budget: int | str | None) -> list[Plan]:
        """Of the tables from `find_tables` that suit the data."""
        plans = []
        for path, named in paths.items():
            table = read_table_config(path, self.settings.imports)
            plan = self.outline(table, budget or checked_budget(table.budget, f"{path}: budget"))
            if not (lacking := plan.lacks(named)):
                plans.append(plan)
            elif named:
                raise UserError(f"{table.name} needs {lacking}")
            else:
                log.warning("Skipping %s, which needs %s", table.name, lacking)
        if not plans:
            raise UserError("the data suits none of these tables. Name one to run it all the same.")
        return plans

    def outline(self, table: TableConfig, budget: int | str) -> Plan:
        """A plan without its runs, which is enough to tell whether the data suits the table."""
        first = table.rows[0] if table.rows else None
        cfg = self._read(first.config) if first else Config()
        self._apply_options(cfg, table, first)
        if not _names_images(cfg):
            raise UserError(f"{table.path}: names no data; give your labels with --data")
        if cfg.data.get("samples") and not cfg.data.get("path"):
            raise UserError("--samples describes the images of --data, which is missing")
        dataset = self._dataset(cfg, table, budget)
        _ = dataset.sheet  # A faulty sheet is refused now, and not after the training.
        return Plan(table, budget, dataset, self.settings.folds)

    def add_runs(self, plan: Plan) -> None:
        for row in plan.table.rows:
            configs = filter(None, (row.config, row.keypoints))
            by_model = [self._runs_of(config, row, plan) for config in configs]
            plan.runs[row.name] = list(zip(*by_model, strict=True))

    def _runs_of(self, config: Path, row: Row, plan: Plan) -> list[Run]:
        folds = range(plan.folds or 1)
        return [run for fold in folds for run in self._runs_in_fold(config, row, plan, fold)]

    def _runs_in_fold(self, config: Path, row: Row, plan: Plan, fold: int) -> list[Run]:
        cfg = self._read(config)
        self._apply_options(cfg, plan.table, row)
        if not _names_images(cfg):
            cfg.data = dict(plan.dataset.settings)
        if plan.folds:
            cfg.data.fold = (fold, plan.folds)
        dataset = self._dataset(cfg, plan.table, plan.budget)
        cfg.data = dataset.training
        set_data(cfg, None)
        steps = plan.budget if isinstance(plan.budget, int) else None
        if plan.smoke:
            cfg.merge_from_dict(smoke_options(cfg) | dict(load_from=None))
            for part in nested_dicts(cfg.train_dataloader):
                if part.get("type") == "Resize":  # Without a stock config's scale, it takes ours.
                    part["scale"] = None
            steps = SMOKE_STEPS
        inputs = dict(
            config=config_digest(cfg),
            data=dataset.digest,
            budget=str(plan.budget),
            source=self.sources.of_config(cfg),
        )
        ours = config.is_relative_to(CONFIGS)
        stem = "_".join(config.relative_to(CONFIGS).with_suffix("").parts) if ours else config.stem
        if plan.folds:
            stem += f"-fold{fold}"
        runs, home = [], self.settings.out / "runs"
        for seed in range(self.settings.seeds):
            key = digest(inputs, seed)[:10]
            # An earlier run counts, whatever its config was called.
            folder = min(home.glob(f"*-{key}"), default=home / f"{stem}-seed{seed}-{key}")
            name = f"{stem}, seed {seed}"
            runs.append(
                self._runs.setdefault(key, Run(name, cfg, dataset, seed, steps, inputs, folder))
            )
        return runs

    def _read(self, config: Path) -> Config:
        if config not in self._configs:
            self._configs[config] = load_config(config, None, self.settings.imports)
        return deepcopy(self._configs[config])

    def _apply_options(self, cfg: Config, table: TableConfig, row: Row | None) -> None:
        """Later ones win: the table's data, its options, the row's, and then the user's."""
        cfg.data = dict(cfg.get("data", {}))
        if table.data:
            cfg.data = {**cfg.data, "path": None, **table.data}
        for options in (table.options, row.options if row else {}, self.settings.options):
            try:
                cfg.merge_from_dict(deepcopy(dict(options)))
            except (KeyError, TypeError, ValueError) as error:
                raise UserError(f"{table.path}: cannot apply {options} ({error})") from error
        cfg.data.update(self.settings.data)

    def _dataset(self, cfg: Config, table: TableConfig, budget: int | str) -> Dataset:
        settings = {key: value for key, value in cfg.data.to_dict().items() if value}
        if settings.get("path"):
            settings.pop("simulated", None)
        parts = settings, table.blend, budget == "smoke"
        key = json.dumps(parts, sort_keys=True, default=str)
        return self._datasets.setdefault(key, Dataset(*parts, self.settings.out / "data"))


def _names_images(cfg: Config) -> bool:
    return bool(cfg.data.get("path") or cfg.data.get("simulated"))
