"""Reads credit.yaml, and words each mistake in it with its line and key."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from credit_assets.errors import InputError
from credit_assets.project.settings import Settings, UnknownKeyError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 200_000
FILL_IN = "FILL_IN"  # what a drafted credit.yaml holds where the user has to decide
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Keeps what users list as they typed it: to YAML 1.1, `no` is false and `010` is 8."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _kind, _pattern in {
    "null": r"null|~|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?(0|[1-9]\d*)?\.\d+([eE][-+]?\d+)?|-?\d[eE]-\d+",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)


class _TypedNumber(float):
    """A number where one is wanted, and as it was typed where text is: `1.10` is not `1.1`."""

    typed: str

    def __str__(self) -> str:
        return self.typed


def _construct_number(loader: _Loader, node: yaml.ScalarNode) -> float:
    number = _TypedNumber(loader.construct_yaml_float(node))
    number.typed = node.value
    return number


_Loader.add_constructor(_TAG + "float", _construct_number)


def read_settings_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(
            f"{path} does not exist. Draft one from your files with "
            f"`credit-assets init {path.parent} FILE…`, or try `credit-assets demo NEW_FOLDER`."
        )
    if path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_YAML_BYTES:,} bytes.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as UTF-8.") from None


def parse_settings(text: str) -> Settings:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError("credit.yaml must hold keys such as `vintages:` and `applications:`.")
        _check_nodes(root)
        content = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"credit.yaml, line {line}: not valid YAML ({error.problem}). Check the indentation "
            "and brackets, and put quotes around text that holds `:`, `#`, `*`, `%` or `>`."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"credit.yaml is not valid YAML: {error}") from None
    try:
        # A section left empty means its defaults.
        return Settings.model_validate({k: v for k, v in content.items() if v is not None})
    except ValidationError as error:
        # A value that fits no member of a union fails once for each; the first says enough.
        messages: dict[str, str] = {}
        for detail in error.errors():
            place, problem = _describe(detail, root)
            messages.setdefault(place, f"{place}: {problem}")
        raise InputError("\n".join(messages.values())) from None


def _check_nodes(root: yaml.Node) -> None:
    """Refuse open questions, repeated keys (YAML keeps the last) and aliases that multiply."""
    waiting = [root]
    asked: dict[int, str] = {}
    for _ in range(MAX_YAML_VALUES):
        if not waiting and asked:
            raise InputError("\n".join(asked[line] for line in sorted(asked)))
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, yaml.SequenceNode):
            waiting.extend(node.value)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                line = key.start_mark.line + 1
                if str(key.value) in seen:
                    raise InputError(f"credit.yaml, line {line}: '{key.value}' is given twice.")
                seen.add(str(key.value))
                if key.tag == _TAG + "float":
                    key.tag = _TAG + "str"  # or `1.10` and `1.1` would be one key
                listed = value.value if isinstance(value, yaml.SequenceNode) else [value]
                if any(item.value == FILL_IN for item in listed):
                    asked[line] = (
                        f"credit.yaml, line {line}, {key.value}: the files did not settle this. "
                        f"Replace {FILL_IN} as the comment there says."
                    )
                waiting.append(value)
    raise InputError(f"credit.yaml holds more than the limit of {MAX_YAML_VALUES:,} values.")


def _describe(detail: ErrorDetails, root: yaml.Node) -> tuple[str, str]:
    cause = detail.get("ctx", {}).get("error")
    location = [*detail["loc"], *([cause.key] if isinstance(cause, UnknownKeyError) else [])]
    keys, line = _locate(root, location)
    if detail["type"] == "missing":
        keys.append(str(location[-1]))
        problem = "this key is required. Add it."
    elif cause is not None:
        problem = str(cause) if str(cause)[-1] in ".?" else f"{cause}."
    else:
        problem = f"{detail['msg'].replace('Input should', 'it must')}, not {detail['input']!r}."
    place = ["credit.yaml", f"line {line}" if line else "", ".".join(keys)]
    return ", ".join(filter(None, place)), problem


def _locate(node: yaml.Node, location: Sequence[object]) -> tuple[list[str], int | None]:
    """The keys along `location` that the file really has, and the line of the last one."""
    keys, line = [], None
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line + 1
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    keys.append(key.value)
                    node, line = value, key.start_mark.line + 1
                    break
    return keys, line
