"""Reads YAML as people save it."""

import codecs
from pathlib import Path
from typing import Any

import yaml

from rlrun.core.errors import UsageError


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows' code page, with no BOM and with plain line ends."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}" if mark else ""
        opened = error.context_mark
        origin = f" ({error.context} from line {opened.line + 1})" if opened and error.context else ""
        raise UsageError(f"{path}{place}: this is not valid YAML: {error.problem}{origin}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path}: this is not valid YAML: {error}") from error
    if content is not None and not isinstance(content, dict):
        raise UsageError(f"{path}, line 1: expected lines of the form `key: value`.")
    return content or {}


def to_yaml(tree: dict[str, Any]) -> str:
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=False)
