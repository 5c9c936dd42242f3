"""An answer as JSON, or as a file to download."""

from typing import Annotated, Any, Literal, TypeAlias

from fastapi import Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from sqldi.api.table_files import file_bytes, json_rows
from sqldi.api.values import Answer
from sqldi.errors import InputError
from sqldi.web import limits

Form: TypeAlias = Annotated[
    Literal["json", "csv", "xlsx", "parquet"], Query(alias="format", description="Or a file.")
]

_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
}
_LARGEST_EXACT = 2**53


class AnswerBody(BaseModel):
    """A whole number that JavaScript would round is given as text."""

    headline: str
    columns: list[str]
    rows: list[list[Any]]
    sql: str | None
    notes: list[str]


def reply(answer: Answer, form: Form) -> Response:
    cells = sum(map(len, answer.table.columns))
    if form == "xlsx" and cells > limits.WORKBOOK_CELLS:
        raise InputError(f"{cells:,} cells are too many for a workbook.", "Download it as CSV.")
    if form != "json":
        headers = {"Content-Disposition": f'attachment; filename="answer.{form}"'}
        return Response(file_bytes(answer.table, f".{form}"), 200, headers, _TYPES[form])
    rows = [
        [str(c) if isinstance(c, int) and abs(c) >= _LARGEST_EXACT else c for c in row]
        for row in json_rows(answer.table)
    ]
    names, notes = list(answer.table.names), list(answer.notes)
    body = AnswerBody(
        headline=answer.headline, columns=names, rows=rows, sql=answer.sql, notes=notes
    )
    return JSONResponse(dict(body))
