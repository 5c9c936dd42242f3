"""Every failure leaves as JSON with a `message` and a `hint`."""

from collections.abc import Mapping

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from sqldi.errors import InputError, QueryError, SqldiError
from sqldi.printable import printable
from sqldi.web import limits


class WebSpelling:
    """A field's label is its name in the API, with blanks for underscores."""

    def option(self, name: str, value: object) -> str:
        if isinstance(value, Mapping):
            value = [f"{key} = {item}" for key, item in value.items()]
        text = ", ".join(value) if isinstance(value, list) else value
        return f"“{name.replace('_', ' ')}{'' if value is None or value is True else f': {text}'}”"

    def command(self, name: str, table: str | None) -> str:
        return f"“{name}”" if table is None else f"“{name}” on {table}"


class RefusalError(HTTPException):
    def __init__(self, status: int, message: str, hint: str | None = None) -> None:
        super().__init__(status, _encodable(message))
        self.status, self.hint = status, _encodable(hint or "Correct the request, and try again.")

    def reply(self) -> JSONResponse:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
        return JSONResponse(
            {"message": printable(self.detail), "hint": self.hint}, self.status, headers
        )


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def refusal_of(error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case HTTPException():
            return RefusalError(
                error.status_code, f"{error.detail}.", "The routes are listed at /docs."
            )
        case RequestValidationError():
            faults = [f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()]
            return RefusalError(422, f"{'; '.join(faults)}.", "The parameters are listed at /docs.")
        case QueryError(sqlstate="57014"):
            hint = f"A question may take {limits.SECONDS} seconds here. Narrow it, or use psql."
            return RefusalError(408, error.message, hint)
        case QueryError(sqlstate="42501"):
            return RefusalError(403, error.message, error.hint)
        case InputError() | QueryError():
            return RefusalError(400, error.message, error.hint)
        case SqldiError():
            return RefusalError(503, error.message, error.hint)
    return RefusalError(
        500, "An internal error ended the request.", "The output of `sqldi ui` has it."
    )


async def refuse(_request: Request, error: Exception) -> JSONResponse:
    return refusal_of(error).reply()
