"""Keeps secrets out of what a run writes: environment variables, and arguments such as `api_key`."""

import hashlib
import os
import re
from typing import Any

from rlrun.core.errors import UsageError

REFERENCE = re.compile(r"\$\{oc\.env:\s*(\w+)\s*(?:,([^{}]*))?\}")
HIDDEN = "hidden"
_NAME = (
    r"(?:\w*[_-])?(?:api_?key|(?:secret|access|private)_key|secret|password|passwd)"
    # A language model's special tokens are settings like any other.
    r"|(?!(?:\w*_)?(?:pad|eos|bos|sep|unk|mask|start|stop|end|per)_token)(?:\w*[_-])?token"
)
_IN_A_WORD = re.compile(rf"""(?is)(?<![\w-])((?:{_NAME})['"]?\s*)(=.*|:\s*(?:"[^"]*"|'[^']*'|[^,}}]*))""")


class Filled(str):
    """Text from the environment. A stored config gets the reference that it came from."""

    reference: str


def filled_in(text: str) -> str | None:
    """With each `${oc.env:NAME}` or `${oc.env:NAME,DEFAULT}` replaced."""

    def value_of(found: re.Match[str]) -> str:
        if found[1] not in os.environ and found[2] is None:
            raise UsageError(
                f"{found[0]} cannot be filled in: the environment variable {found[1]} is not set."
            )
        return os.environ.get(found[1], (found[2] or "").strip().strip("'\""))

    if (
        (whole := REFERENCE.fullmatch(text))
        and whole[1] not in os.environ
        and (whole[2] or "").strip() == "null"
    ):
        return None
    return REFERENCE.sub(value_of, text)


def references_in(value: Any) -> list[re.Match[str]]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [each for item in items for each in references_in(item)]
    return list(REFERENCE.finditer(value)) if isinstance(value, str) else []


def marks_of_variables(value: Any) -> dict[str, str]:
    """Of those that a config refers to, but for secrets: enough to tell two values apart, not to find one."""
    if isinstance(value, dict):
        value = [marks_of_variables(each) for name, each in value.items() if not is_secret(name)]
        return {name: mark for each in value for name, mark in each.items()}
    return {
        f"${each[1]}": hashlib.sha256(os.fsencode(os.environ.get(each[1], ""))).hexdigest()[:4]
        for each in references_in(value)
        if not is_secret(each[1])
    }


def is_secret(name: object) -> bool:
    return bool(re.fullmatch(_NAME, str(name), re.IGNORECASE))


def secrets_in(value: Any) -> dict[str, str]:
    """Those that a config holds as they were typed, by their arguments' names."""
    found: dict[Any, str] = {}
    for name, item in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        found |= {name: str(item)} if _is_typed_secret(name, item) else secrets_in(item)
    return found


def without_secrets(value: Any) -> Any:
    """A config, for showing."""
    if isinstance(value, dict):
        return {
            name: HIDDEN if _is_typed_secret(name, each) else without_secrets(each)
            for name, each in value.items()
        }
    return [*map(without_secrets, value)] if isinstance(value, list) else value


def word_without_secrets(word: str) -> str:
    """A word of a command line, for showing."""
    return _IN_A_WORD.sub(
        lambda found: found[0] if REFERENCE.search(found[2]) else found[1] + found[2][0] + HIDDEN, word
    )


def message_without_secrets(message: str, config: dict[str, Any]) -> str:
    """An env's error may quote its arguments."""
    values = [*secrets_in(config).values(), *(os.environ.get(each[1], "") for each in references_in(config))]
    for value in sorted((each for each in values if len(each) > 3), key=len, reverse=True):
        message = message.replace(value, HIDDEN)
    return message


def _is_typed_secret(name: object, value: Any) -> bool:
    is_plain = isinstance(value, str | int) and not isinstance(value, bool)
    return is_secret(name) and is_plain and not references_in(value)
