"""The live page's web server. It keeps nothing for a browser, which asks for what is new when it is ready.

Another site is kept out three ways. Every request needs the token, which also defeats
DNS rebinding. A request from another origin is refused. And a command is JSON, which a form cannot send.
"""

import asyncio
import contextlib
import secrets
import signal
from typing import Final

from aiohttp import web
from aiohttp.typedefs import Handler

from cotick.monitor.page.document import document, security_policy
from cotick.monitor.page.listener import HttpListener
from cotick.monitor.page.watcher import Watcher
from cotick_protocol.codec import CodecError
from cotick_protocol.outside import MAX_INPUT_BYTES, Command, read_form

_LAST_NEWS_S: Final = 0.6  # for a browser to fetch the end of the run
_JSON: Final = "application/json"


class Server:
    def __init__(self, watcher: Watcher, listener: HttpListener) -> None:
        self._watcher = watcher
        self._listener = listener

    async def serve(self, patience_s: float | None) -> None:
        """Until it is cancelled, or the broker refuses the watcher."""
        application = web.Application(middlewares=[self._guard], client_max_size=MAX_INPUT_BYTES)
        application.add_routes(
            [web.get("/", self._page), web.get("/news", self._news), web.post("/command", self._command)]
        )
        application.on_response_prepare.append(_add_protection)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, self._listener.socket).start()
            await self._watcher.follow(patience_s)
        finally:
            await runner.cleanup()

    async def serve_until_told(self, patience_s: float | None) -> None:
        """Until SIGTERM or Ctrl-C."""
        loop, serving = asyncio.get_running_loop(), asyncio.create_task(self.serve(patience_s))
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(
                number,
                lambda: loop.call_later(_LAST_NEWS_S if self._watcher.being_read else 0, serving.cancel),
            )
        with contextlib.suppress(asyncio.CancelledError):
            await serving

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        given = given or request.query.get("token", "")
        token = self._listener.token
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode(errors="replace")):
            raise web.HTTPUnauthorized(
                text="This page needs its token: open the address that cotick printed, with its ?token=."
            )
        own_origins = (None, f"http://{request.host}", f"https://{request.host}")
        followed_a_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        from_elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if request.headers.get("Origin") not in own_origins or (from_elsewhere and not followed_a_link):
            raise web.HTTPForbidden(text="Another site may not use this page.")
        return await handler(request)

    async def _page(self, request: web.Request) -> web.Response:
        return web.Response(body=document(self._watcher.run), content_type="text/html", charset="utf-8")

    async def _news(self, request: web.Request) -> web.Response:
        return web.Response(body=self._watcher.news(request.query.get("since", "")), content_type=_JSON)

    async def _command(self, request: web.Request) -> web.Response:
        if request.content_type != _JSON:
            raise web.HTTPUnsupportedMediaType(text=f"A command is {_JSON}.")
        try:
            reply = await self._watcher.command(read_form(Command, await request.read()))
        except CodecError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except TimeoutError:
            raise web.HTTPGatewayTimeout(
                text="The run has not answered. It may be in a long step, or this login may only watch."
            ) from None
        return web.Response(body=reply, content_type=_JSON)


async def _add_protection(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(
        {
            "Content-Security-Policy": f"{security_policy(live=True)}; frame-ancestors 'none'",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }
    )
