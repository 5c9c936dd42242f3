"""Who may talk to the server: whoever has the token, from its own pages or from no browser."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sqldi.web import limits
from sqldi.web.refusals import RefusalError

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
# Swagger's page starts itself with an inline script.
_POLICY_OF_DOCS = f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_WITHOUT_TOKEN = """<!doctype html><html lang="en"><title>sqldi</title>
<h1>This page needs its token</h1>
<p>Open the address that <code>sqldi ui</code> printed.</p></html>"""


class Tokens:
    def __init__(self) -> None:
        self.lasting = secrets.token_urlsafe(32)
        # For starting a browser, whose command line other users can read.
        self.for_one_use: str | None = None

    def accept(self, given: str) -> bool:
        if self.for_one_use and secrets.compare_digest(given.encode(), self.for_one_use.encode()):
            self.for_one_use = None
            return True
        return secrets.compare_digest(given.encode(), self.lasting.encode())


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens, host: str, port: int) -> None:
        self._app, self._tokens = app, tokens
        # A browser sends a host's cookies to all of its ports.
        self._cookie = f"sqldi-{port}-{secrets.token_hex(4)}"
        self._is_public = not _is_loopback(host)
        self._names = {"localhost", host.lower()}
        if self._is_public:
            self._names |= {socket.gethostname().lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request, cookie = HTTPConnection(scope), None

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                is_docs = scope["path"] == "/docs"
                headers["Content-Security-Policy"] = _POLICY_OF_DOCS if is_docs else _POLICY
                if cookie:
                    headers.append("Set-Cookie", cookie)
            await send(message)

        try:
            self._require_own_address(request)
            self._require_token(request)
            receive = _limited(request, receive)
        except RefusalError as refusal:
            is_page = refusal.status == 401 and "text/html" in request.headers.get("accept", "")
            reply = HTMLResponse(_WITHOUT_TOKEN, 401) if is_page else refusal.reply()
            return await reply(scope, receive, send_with_headers)
        if "token" in request.query_params and not scope["path"].startswith("/api"):
            cookie = f"{self._cookie}={self._tokens.lasting}; Path=/; HttpOnly; SameSite=Lax"
        return await self._app(scope, receive, send_with_headers)

    def _require_own_address(self, request: HTTPConnection) -> None:
        """Another site can point a name of its own at this address, but cannot have a number."""
        host = request.headers.get("host", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if "@" in host or not (
            name in self._names or _is_loopback(name) or (self._is_public and _address(name))
        ):
            raise RefusalError(
                403,
                "This server does not answer to that host name.",
                "Use its numeric address, or start it with that name in --host.",
            )
        origin = request.headers.get("origin")
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if (origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")) or (
            is_foreign and request.scope["path"].startswith("/api")
        ):
            raise RefusalError(
                403, "Pages of other sites may not use this server.", "Use its own pages."
            )

    def _require_token(self, request: HTTPConnection) -> None:
        given = (
            request.query_params.get("token"),
            request.headers.get("authorization", "").partition(" ")[2],
            request.cookies.get(self._cookie),
        )
        if not self._tokens.accept(next(filter(None, given), "")):
            raise RefusalError(
                401,
                "The token is missing or wrong.",
                "Open the address that `sqldi ui` printed, or send Authorization: Bearer TOKEN.",
            )


def _limited(request: HTTPConnection, receive: Receive) -> Receive:
    most = limits.UPLOAD_BYTES if request.scope["path"] == "/api/files" else limits.BODY_BYTES
    refusal = RefusalError(
        413,
        f"The request is larger than {most // 2**20:,} MB.",
        "Use `sqldi load` for large files.",
    )
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most:
            raise refusal
        return message

    return counting


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return name == "localhost" or ((address := _address(name)) is not None and address.is_loopback)
