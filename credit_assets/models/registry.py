"""The models/ folder: every model trained, and the log of which one is in force."""

import getpass
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from credit_assets.errors import InputError, suggestion
from credit_assets.models.differences import changed_sections
from credit_assets.project.columns import kept_name, name_key
from credit_assets.project.folder import SETTINGS_FILE, Project, write_text
from credit_assets.project.formula import Formula
from credit_assets.project.settings import TRAINING_SECTIONS, KeptFeature, short_hash

# Models load scikit-learn, which a refresh with nothing new must not wait for.
if TYPE_CHECKING:
    from credit_assets.methods.scorecard.scorer import Scorer
    from credit_assets.models.evaluation import Evaluation
    from credit_assets.models.model import Model

T = TypeVar("T")


@dataclass(frozen=True)
class Registry:
    project: Project
    _loaded: dict[str, "Model"] = field(default_factory=dict, repr=False)

    def folder(self, model_id: str) -> Path:
        return self.project.models / model_id

    def trainings(self) -> list[dict[str, str]]:
        """Every finished training, oldest first: model_id, at, by, and any name."""
        return self._read_log("trainings")

    def promotions(self) -> list[dict[str, str]]:
        """Every change of the model in force, oldest first: model_id, at, by, reason."""
        return self._read_log("promotions")

    def verdicts(self) -> list[dict[str, Any]]:
        """What the gate found each time, oldest first: model_id, against, passes, reason, rows."""
        return self._read_log("verdicts")

    def digest(self) -> str:
        return short_hash(self.trainings(), self.promotions(), self.verdicts())

    def ids(self) -> list[str]:
        """Every model whose folder is still there, oldest first."""
        logged = dict.fromkeys(entry["model_id"] for entry in self.trainings() + self.promotions())
        return [model_id for model_id in logged if self.folder(model_id).is_dir()]

    def names(self) -> dict[str, str]:
        """Each name's model: the latest that was trained under it."""
        return {each["name"]: each["model_id"] for each in self.trainings() if each.get("name")}

    def name_of(self, model_id: str) -> str | None:
        return {named: name for name, named in self.names().items()}.get(model_id)

    def title(self, model_id: str) -> str:
        name = self.name_of(model_id)
        return f"{name} ({model_id})" if name else model_id

    def id_in_force(self) -> str | None:
        promotions = self.promotions()
        return promotions[-1]["model_id"] if promotions else None

    def latest_id(self) -> str | None:
        trainings = self.trainings()
        return trainings[-1]["model_id"] if trainings else None

    def in_force(self) -> "Model | None":
        model_id = self.id_in_force()
        return self.load(model_id) if model_id else None

    def challenger(self) -> "Model | None":
        latest = self.latest_id()
        return self.load(latest) if latest and latest in self.challengers() else None

    def challengers(self) -> list[str]:
        """The models that have never been in force."""
        promoted = {entry["model_id"] for entry in self.promotions()}
        return [model_id for model_id in self.ids() if model_id not in promoted]

    def resolve(self, name: str) -> str:
        """The id of a trained model, given as its name, its id, the start of it, or its folder."""
        if name in (names := self.names()):
            return names[name]
        path = Path(name)
        start = (path.parent if path.suffix == ".json" else path).name
        known = self.ids()
        matches = [model_id for model_id in known if start and model_id.startswith(start)]
        if len(matches) != 1:
            raise InputError(
                f"'{name}' does not name one model in {self.project.models}. "
                f"{suggestion(start, [*names, *known])}"
            )
        return matches[0]

    def load(self, model_id: str) -> "Model":
        from credit_assets.models.model import MODEL_FILE, Model

        if model_id not in self._loaded:
            self._loaded[model_id] = Model.read(self.folder(model_id) / MODEL_FILE)
        return self._loaded[model_id]

    def scorecard_named(self, name: str | None) -> "Scorer | None":
        return self.load(self.resolve(name)).scorecard if name else None

    def evaluation(self, model_id: str) -> "Evaluation":
        from credit_assets.models.evaluation import Evaluation

        return _read(self.folder(model_id) / "evaluation.json", Evaluation.from_json)

    def changed_since_training(self) -> list[str]:
        """The sections of credit.yaml that differ from what the model in force was trained with."""
        model_id, now = self.id_in_force(), self.project.settings
        if model_id is None:
            return []
        # Other settings may have given this very model again.
        same = {"model_id": self.origin(model_id), "settings": self._settings_digest()}
        if any(same.items() <= entry.items() for entry in self.trainings()):
            return []
        return changed_sections(self.provenance(model_id)["settings"], now)

    def provenance(self, model_id: str) -> dict[str, Any]:
        """What the model was trained on: as_of, files, settings, and each stage's notes."""
        return _read(self.folder(model_id) / "training.json", _provenance)

    def fitted_vintages(self, model_id: str) -> list[str]:
        """The months, as YYYY-MM, from which its `ins` sample was drawn."""
        notes = self.provenance(model_id)["notes"]["sample_assignment"]
        return [month for month in notes["mature_vintages"] if month not in notes["oot_vintages"]]

    def recalibrated_vintages(self, model_id: str) -> list[str]:
        return self.provenance(model_id).get("recalibration", {}).get("vintages", [])

    def origin(self, model_id: str) -> str:
        """The trained model that this one is, or is a recalibration of."""
        return self.provenance(model_id).get("recalibration", {}).get("of", model_id)

    def needed_features(self, model_id: str) -> dict[str, KeptFeature]:
        """As `Model.needed_features`, with any formulas, and without loading scikit-learn."""

        def needed(text: str) -> dict[str, KeptFeature]:
            saved = json.loads(text)
            used = [each["name"] for each in saved["scorecard"]["features"]]
            used.append(saved["overdue"]["feature"])
            formulas = {k: Formula.from_dict(v) for k, v in saved.get("formulas", {}).items()}
            return {
                name: KeptFeature(type=kind, column=name, formula=formulas.get(name))
                for name, kind in saved["features"].items()
                if name in used
            }

        return _read(self.folder(model_id) / "model.json", needed)

    def as_taken_in(self) -> Project:
        """The project for intake, which also reads what models need and credit.yaml has dropped."""
        settings = self.project.settings
        features, formulas = dict(settings.features), dict(settings.formulas)
        for name, kept in self._features_of_models():
            sql, now = (each.sql if each else None for each in (kept.formula, formulas.get(name)))
            if name_key(name) not in map(name_key, [*features, *settings.carried]):
                features[name] = kept
                formulas |= {name: kept.formula} if kept.formula else {}
            elif name not in features or (features[name].type, now) != (kept.type, sql):
                features[kept_name(name, kept.type, sql)] = kept
        return replace(self.project, settings=settings.model_copy(update={"features": features}))

    def add(
        self,
        model: "Model",
        evaluation: str,
        provenance: dict[str, Any],
        name: str | None = None,
    ) -> None:
        """Keep a model with all it takes to deploy and explain it. The log entry comes last.

        A model that is trained again keeps its first files, unless they are damaged.
        """
        from credit_assets.models.evaluation import Evaluation
        from credit_assets.models.export import deployment_files
        from credit_assets.models.model import MODEL_FILE, Model

        folder, origin = self.folder(model.id), provenance.get("recalibration", {}).get("of")
        settings_text = self.project.settings_text
        if origin:
            settings_text = _read(self.folder(origin) / SETTINGS_FILE, str)
        files = {
            MODEL_FILE: model.to_json(),
            **deployment_files(model),
            SETTINGS_FILE: settings_text,
            "training.json": json.dumps(provenance, indent=1, ensure_ascii=False, default=str),
            "evaluation.json": evaluation,
        }
        readers: dict[str, Callable[[str], object]] = {
            MODEL_FILE: lambda _: Model.read(folder),
            "training.json": _provenance,
            "evaluation.json": Evaluation.from_json,
        }
        for file, text in files.items():
            try:
                _read(folder / file, readers.get(file, str))
            except InputError:
                write_text(folder / file, text, durable=True)
        entry = {"name": name, "settings": None if origin else self._settings_digest()}
        self._append_log("trainings", model_id=model.id, **{k: v for k, v in entry.items() if v})

    def add_verdict(self, verdict: dict[str, Any]) -> None:
        self._append_log("verdicts", **verdict)

    def check(self, model_id: str) -> None:
        """Raises if any of its files is missing or damaged."""
        for read in (self.load, self.provenance, self.evaluation):
            read(model_id)

    def promote(self, model_id: str, reason: str) -> None:
        self.check(model_id)
        if model_id != self.id_in_force():
            self._append_log("promotions", model_id=model_id, reason=reason)

    def _features_of_models(self) -> Iterator[tuple[str, KeptFeature]]:
        for model_id in self.ids():
            with suppress(InputError):  # whatever uses a damaged model says so
                yield from self.needed_features(model_id).items()

    def _settings_digest(self) -> str:
        return short_hash(self.project.settings.sections(*TRAINING_SECTIONS))

    def _read_log(self, name: str) -> list[dict[str, Any]]:
        path = self.project.models / f"{name}.json"
        return _read(path, _log) if path.exists() else []

    def _append_log(self, log: str, /, **entry: Any) -> None:
        entry |= {"at": datetime.now(UTC).isoformat(timespec="seconds"), "by": _user()}
        text = json.dumps([*self._read_log(log), entry], indent=1, ensure_ascii=False)
        write_text(self.project.models / f"{log}.json", text, durable=True)


def checked_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"\w([\w .+-]{0,58}\w)?", name):
        raise InputError(
            f"'{name}' can't be a model's name. Use up to 60 letters and digits, with spaces, dots "
            "or dashes between them."
        )
    return name


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run under an id that has no name
        return "unknown"


def _log(text: str) -> list[dict[str, Any]]:
    entries = json.loads(text)
    if not isinstance(entries, list) or not all("model_id" in dict(each) for each in entries):
        raise ValueError
    return entries


def _provenance(text: str) -> dict[str, Any]:
    saved = json.loads(text)
    if not {"as_of", "files"} <= saved.keys() or not (
        saved["settings"]["features"] and saved["notes"]["sample_assignment"]["mature_vintages"]
    ):
        raise ValueError
    return saved


def _read(path: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        otherwise = (
            "If you delete it, what it recorded is lost"
            if path.parent.name == "models"
            else "Without one, `credit-assets run` trains a model to take its place"
        )
        raise InputError(
            f"{path} is missing or damaged. Restore it from a backup. {otherwise}."
        ) from None
