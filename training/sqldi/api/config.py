"""Training options in a TOML file."""

import io
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli_w

from sqldi.decoding import choose_encoding, open_text
from sqldi.errors import InputError, file_errors
from sqldi.options import TrainOptions


@file_errors()
def read_config(path: Path) -> dict[str, Any]:
    """The keys are the command's options, with dashes or underscores."""
    file = io.BytesIO(path.read_bytes())
    doubts: list[str] = []
    encoding = choose_encoding(file, None, doubts)
    # No option could overrule a wrong guess here, so there is none.
    if doubts:
        raise InputError(f"{path} is not UTF-8 text.", "Save it as UTF-8.")
    try:
        with open_text(file, encoding, newline=None) as text:
            values = tomllib.loads(text.read())
    except InputError as error:
        raise InputError(f"{path}: {error.message}", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}.",
            'Write an option a line, such as key = "id" or ignore = ["a", "b"].',
        ) from None
    given = {name.replace("-", "_"): value for name, value in values.items()}
    try:
        TrainOptions.from_mapping(given)
    except InputError as error:
        raise InputError(f"{path}: {error.message}", error.hint) from None
    return given


@file_errors()
def write_config(path: Path, options: TrainOptions) -> None:
    """TOML has no null, so an option that is unset is left out."""
    values = {name: value for name, value in asdict(options).items() if value is not None}
    path.write_text(tomli_w.dumps(values), "utf-8")
