"""Training options in a TOML file."""

import codecs
import tomllib
from dataclasses import asdict
from pathlib import Path

import tomli_w

from sqldi.errors import InputError, file_errors
from sqldi.options import TrainOptions


@file_errors()
def read_config(path: Path) -> TrainOptions:
    """The keys are the command's options, with dashes or underscores."""
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        values = tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}.",
            'Write an option a line, such as key = "id" or ignore = ["a", "b"].',
        ) from None
    try:
        return TrainOptions.from_mapping({k.replace("-", "_"): v for k, v in values.items()})
    except InputError as error:
        raise InputError(f"{path}: {error.message}", error.hint) from None


@file_errors()
def write_config(path: Path, options: TrainOptions) -> None:
    """TOML has no null, so an option that is unset is left out."""
    values = {name: value for name, value in asdict(options).items() if value is not None}
    path.write_text(tomli_w.dumps(values), "utf-8")
