"""`init`: a new project from a lender's own files, with a credit.yaml for them to check."""

import filecmp
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from credit_assets.errors import InputError
from credit_assets.intake.draft.features import judge_features
from credit_assets.intake.draft.roles import Draft
from credit_assets.intake.draft.samples import sample_layouts
from credit_assets.intake.draft.writing import draft_text, report
from credit_assets.intake.listing import is_passed_over
from credit_assets.project.folder import SETTINGS_FILE, replacing, write_text


def init_project(
    folder: Path,
    files: Sequence[Path],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
) -> str:
    """Copy `files` to the inbox, draft credit.yaml, and return what to tell the user.

    The options are those without which some files can't be opened at all.
    """
    folder, paths = Path(folder), _listed(files)
    if (folder / SETTINGS_FILE).exists():
        raise InputError(
            f"{folder / SETTINGS_FILE} exists already. Edit it, or choose a new folder. To add "
            f"files to this project, copy them to {folder / 'inbox'}."
        )
    copies: dict[Path, Path] = {}
    for path in paths:
        target = folder / "inbox" / path.name
        for other in (copies.setdefault(target, path), target):
            if other.exists() and not filecmp.cmp(path, other, shallow=False):
                raise InputError(f"{path} and {other} have one name, but differ. Rename one.")

    given = {"encoding": encoding, "sheet": sheet, "delimiter": delimiter}
    options = {key: value for key, value in given.items() if value is not None}
    try:
        draft = Draft(sample_layouts(list(copies.values()), options))
    except InputError as error:
        flags = "".join(f" With `init`, that is --{k}." for k in given if f"`{k}`" in str(error))
        raise InputError(f"{error}{flags}") from None
    features = judge_features(draft)

    if any(map(_is_private, paths)):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # A folder that holds other things is not ours to close, but what we put in it is.
        ours = ("inbox", "warehouse", ".state") if any(folder.iterdir()) else (".",)
        for each in map(folder.joinpath, ours):
            each.mkdir(0o700, exist_ok=True)
            each.chmod(0o700)
    for target, path in copies.items():
        if not target.exists():
            with replacing(target) as temporary:
                shutil.copyfile(path, temporary)
    text = draft_text(draft, features)
    write_text(folder / SETTINGS_FILE, text)
    return report(folder, draft, features, text)


def _is_private(path: Path) -> bool:
    """Whether its own mode, or its folder's, keeps other users out."""
    folder = path.resolve().parent
    return not (path.stat().st_mode & stat.S_IROTH and folder.stat().st_mode & stat.S_IXOTH)


def _listed(files: Sequence[Path]) -> list[Path]:
    """A folder stands for the files in it."""
    paths = []
    for given in map(Path, files):
        if not given.exists():
            raise InputError(f"{given} does not exist. Check its name.")
        paths += sorted(p for p in given.iterdir() if p.is_file()) if given.is_dir() else [given]
    paths = [path for path in paths if not is_passed_over(path.name)]
    if not paths:
        raise InputError("Name the files to start from: `credit-assets init FOLDER FILE…`.")
    return paths
