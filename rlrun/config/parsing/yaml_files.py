"""Reads YAML as people write it, and writes YAML that reads back the same."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import Reader, ReaderError

from rlrun.config.parsing import unquoted
from rlrun.config.parsing.limits import MAX_DEPTH, MAX_FILE_BYTES, check_extent, too_deep
from rlrun.core.errors import UsageError

_UNQUOTED = "!unquoted"
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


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

    def fetch_flow_collection_start(self, token: Any) -> None:
        # The scanner looks ahead, and takes quadratic time over a row of open brackets.
        if self.flow_level > MAX_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(token)


class _AsWrittenLoader(_Loader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        return _UNQUOTED if kind is yaml.ScalarNode and implicit[0] and tag not in _KEPT_TAGS else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        pairs = super().construct_mapping(node, deep).items()
        return {unquoted.as_written(key) if isinstance(key, str) else key: value for key, value in pairs}


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, "'" if unquoted.could_be_a_value(text) else None
        )


_AsWrittenLoader.add_constructor(_UNQUOTED, lambda _, node: unquoted.from_yaml(node.value))
_Dumper.add_representer(str, _Dumper.represent_text)


def read_yaml(path: Path, by_hand: bool = True) -> dict[str, Any]:
    """A file that was written `by_hand` keeps its unquoted words. One that rlrun wrote needs no such care."""
    with _explained(path):
        content = copy.deepcopy(_parsed(_bytes_of(path), by_hand, path))
    if content is not None and not isinstance(content, dict):
        raise UsageError(f"{path}, line 1: expected lines of the form `key: value`.")
    return content or {}


@functools.lru_cache(maxsize=32)  # a command reads its run's config several times
def _parsed(raw: bytes, by_hand: bool, path: Path) -> Any:
    loader = (_AsWrittenLoader if by_hand else _Loader)(raw)
    if (root := loader.get_single_node()) is None:
        return None
    check_extent(root, path, _children)
    return loader.construct_document(root)


def comment_lines(path: Path) -> list[str]:
    with _explained(path):
        raw = _bytes_of(path)
        lines = Reader(raw).prefix(len(raw)).strip("\ufeff\0").splitlines()
    return [line for line in lines if line.startswith("#")]


def to_yaml(tree: dict[str, Any]) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False)


def _bytes_of(path: Path) -> bytes:
    with path.open("rb") as file:
        if len(raw := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes, and cannot be a config.")
    return raw


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    except RecursionError:
        raise too_deep(path) from None
    except ReaderError as error:
        raise UsageError(
            f"{path} has a character that YAML cannot read, at position {error.position}. "
            "Save it as UTF-8, without control characters."
        ) from error
    except yaml.MarkedYAMLError as error:
        mark, opened = error.problem_mark, error.context_mark
        place = f", line {mark.line + 1}" if mark else ""
        origin = f" ({error.context} from line {opened.line + 1})" if opened and error.context else ""
        raise UsageError(f"{path}{place}: this is not valid YAML: {error.problem}{origin}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path}: this is not valid YAML: {error}") from error
