"""The models/ folder: every model trained, and the log of which one is in force."""

import getpass
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from credit_assets.errors import InputError, suggestion
from credit_assets.project.folder import SETTINGS_FILE, Project, write_text
from credit_assets.project.settings import TRAINING_SECTIONS, short_hash

# Models load scikit-learn, which a refresh with nothing new must not wait for.
if TYPE_CHECKING:
    from credit_assets.methods.scorecard import Scorecard
    from credit_assets.models.evaluation import Evaluation
    from credit_assets.models.model import Model


@dataclass(frozen=True)
class Registry:
    project: Project
    _loaded: dict[str, "Model"] = field(default_factory=dict, repr=False)

    def folder(self, model_id: str) -> Path:
        return self.project.models / model_id

    def trainings(self) -> list[dict[str, str]]:
        """Every finished training, oldest first: model_id, at, by."""
        return self._read_log("trainings")

    def promotions(self) -> list[dict[str, str]]:
        """Every change of the model in force, oldest first: model_id, at, by, reason."""
        return self._read_log("promotions")

    def digest(self) -> str:
        return short_hash(self.trainings(), self.promotions())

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
        promoted = {entry["model_id"] for entry in self.promotions()}
        return self.load(latest) if latest and latest not in promoted else None

    def resolve(self, name: str) -> str:
        """The id of a trained model, given as its id, the start of it, or its folder."""
        path = Path(name)
        start = (path.parent if path.suffix == ".json" else path).name
        known = list(dict.fromkeys(entry["model_id"] for entry in self.trainings()))
        matches = [model_id for model_id in known if start and model_id.startswith(start)]
        if len(matches) != 1:
            raise InputError(
                f"'{name}' does not name one model in {self.project.models}. "
                f"{suggestion(start, known)}"
            )
        return matches[0]

    def load(self, model_id: str) -> "Model":
        from credit_assets.models.model import MODEL_FILE, Model

        if model_id not in self._loaded:
            self._loaded[model_id] = Model.read(self.folder(model_id) / MODEL_FILE)
        return self._loaded[model_id]

    def scorecard_named(self, name: str | None) -> "Scorecard | None":
        return self.load(self.resolve(name)).scorecard if name else None

    def evaluation(self, model_id: str) -> "Evaluation":
        from credit_assets.models.evaluation import Evaluation

        stored = _read_json(self.folder(model_id) / "evaluation.json")
        return Evaluation.from_json(json.dumps(stored))

    def changed_since_training(self) -> list[str]:
        """The sections of credit.yaml that differ from what the model in force was trained with."""
        model_id = self.id_in_force()
        if model_id is None:
            return []
        trained, now = self.provenance(model_id)["settings"], self.project.settings
        return [
            k for k, value in now.sections(*TRAINING_SECTIONS).items() if trained.get(k) != value
        ]

    def provenance(self, model_id: str) -> dict[str, Any]:
        """What the model was trained on: as_of, files, settings, and each stage's notes."""
        return _read_json(self.folder(model_id) / "training.json")

    def add(self, model: "Model", evaluation: str, provenance: dict[str, Any]) -> None:
        """Keep a model with all it takes to deploy and explain it. The log entry comes last."""
        from credit_assets.models.model import MODEL_FILE

        files = {
            MODEL_FILE: model.to_json(),
            "scorecard.sql": model.scorecard.to_sql("applications"),
            "boundary_cases.csv": model.scorecard.boundary_cases().to_csv(
                index=False, lineterminator="\n"
            ),
            SETTINGS_FILE: self.project.settings_text,
            "training.json": json.dumps(provenance, indent=1, ensure_ascii=False, default=str),
            "evaluation.json": evaluation,
        }
        for name, text in files.items():
            write_text(self.folder(model.id) / name, text)
        self._append_log("trainings", model_id=model.id)

    def promote(self, model_id: str, reason: str) -> None:
        self.load(model_id).check_fits(self.project.settings)
        if model_id != self.id_in_force():
            self._append_log("promotions", model_id=model_id, reason=reason)

    def _read_log(self, name: str) -> list[dict[str, str]]:
        path = self.project.models / f"{name}.json"
        entries = _read_json(path) if path.exists() else []
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and "model_id" in entry for entry in entries
        ):
            raise _damaged(path)
        return entries

    def _append_log(self, name: str, **entry: str) -> None:
        entry |= {"at": datetime.now(UTC).isoformat(timespec="seconds"), "by": _user()}
        log = json.dumps([*self._read_log(name), entry], indent=1, ensure_ascii=False)
        write_text(self.project.models / f"{name}.json", log)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run under an id that has no name
        return "unknown"


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing or damaged. Restore it from a backup, or delete it and train again "
        "with `credit-assets run`."
    )
