"""Files that wait to be loaded, in a private folder that goes when the server stops."""

import secrets
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import TemporaryDirectory

from sqldi.errors import InputError, file_errors
from sqldi.web import limits
from sqldi.web.refusals import RefusalError


class Uploads:
    def __init__(self) -> None:
        self.folder = TemporaryDirectory(prefix="sqldi-ui-")
        self._paths: dict[str, Path] = {}

    async def store(self, name: str, chunks: AsyncIterator[bytes]) -> str:
        """The name is kept, since it tells the format and names the table."""
        if name in ("", ".", "..") or "/" in name or "\0" in name:
            raise InputError(f"{name!r} is no name for a file.", "Give one without a folder.")
        file_id = secrets.token_hex(8)
        path = Path(self.folder.name, file_id, name)
        path.parent.mkdir()
        try:
            with file_errors(), path.open("wb") as file:
                async for chunk in chunks:
                    file.write(chunk)
        except BaseException:
            shutil.rmtree(path.parent)
            raise
        self._paths[file_id] = path
        for old in [*self._paths][: -limits.KEPT_UPLOADS]:
            shutil.rmtree(self._paths.pop(old).parent)
        return file_id

    def find(self, file_id: str) -> Path:
        if file_id not in self._paths:
            raise RefusalError(404, "That file is no longer kept here.", "Choose it again.")
        return self._paths[file_id]
