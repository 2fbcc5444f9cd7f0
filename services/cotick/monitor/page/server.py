"""The live page's web server. It keeps no state for a browser, which polls for what is new.

Three checks keep other sites out. Every request needs the token, which also defeats DNS rebinding. A request
from another origin is refused. A command must be JSON, which a form cannot send.
"""

import asyncio
import contextlib
import secrets
import signal
from typing import Final

from aiohttp import web
from aiohttp.typedefs import Handler

from cotick.monitor.page.document import asset, document, security_policy
from cotick.monitor.page.feed import Feed
from cotick.monitor.page.listener import LAST_NEWS_S, HttpListener
from cotick.monitor.page.watcher import Watcher
from cotick_protocol.codec import CodecError, to_json
from cotick_protocol.outside import MAX_INPUT_BYTES, Command, read_form

_QUIET_S: Final = 2.0  # a page that has not asked for so long is frozen, or gone
_UNLOCK_S: Final = 1.0  # a killed run may hold its folder's lock this long after the signal
_MOST_WAITING: Final = 4  # a browser has six connections to a server, for all its tabs
_JSON: Final = "application/json"


class Server:
    def __init__(self, feed: Feed, watcher: Watcher | None, listener: HttpListener) -> None:
        self._feed = feed
        self._watcher = watcher
        self._listener = listener
        self._closing = asyncio.Event()
        self._open_pages = 0  # those that are waiting for the final update, or fetching it
        self._asked = asyncio.Event()

    async def serve(self) -> None:
        """Until SIGTERM or Ctrl-C, or until the broker refuses the watcher."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._closing.set)
        application = web.Application(middlewares=[self._guard], client_max_size=MAX_INPUT_BYTES)
        pages = {"/": self._page, "/worker": self._worker, "/news": self._news, "/last": self._last}
        application.add_routes(
            [*(web.get(*page) for page in pages.items()), web.post("/command", self._command)]
        )
        application.on_response_prepare.append(_add_protection)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)
        await runner.setup()
        tasks = [asyncio.create_task(self._close_when_told())]
        if self._watcher:
            tasks.append(asyncio.create_task(self._watcher.follow(patience_s=None)))
        try:
            await web.SockSite(runner, self._listener.socket).start()
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await runner.cleanup()

    async def _close_when_told(self) -> None:
        await self._closing.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LAST_NEWS_S):
                while self._open_pages:
                    self._asked.clear()
                    await asyncio.wait_for(self._asked.wait(), _QUIET_S)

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
        return web.Response(body=document(self._feed.run), content_type="text/html", charset="utf-8")

    async def _worker(self, request: web.Request) -> web.Response:
        return web.Response(text=asset("worker.js"), content_type="text/javascript")

    async def _news(self, request: web.Request) -> web.Response:
        if self._watcher:
            self._watcher.note_reader()
        news = self._feed.news(request.query.get("since", ""))
        if "last" in request.query and not self._feed.is_behind:
            self._open_pages = max(0, self._open_pages - 1)
        self._asked.set()
        return web.Response(body=news, content_type=_JSON)

    async def _last(self, request: web.Request) -> web.Response:
        """Answers only when the server is about to end, so that a hidden page need not keep asking."""
        if self._open_pages >= _MOST_WAITING:
            raise web.HTTPTooManyRequests
        self._open_pages += 1
        try:
            await self._closing.wait()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_UNLOCK_S):
                    while not self._feed.outcome()["summary"]:
                        await asyncio.sleep(_UNLOCK_S / 20)
        except asyncio.CancelledError:
            self._open_pages -= 1
            raise
        return web.Response(body=to_json(self._feed.outcome()), content_type=_JSON)

    async def _command(self, request: web.Request) -> web.Response:
        if request.content_type != _JSON:
            raise web.HTTPUnsupportedMediaType(text=f"A command is {_JSON}.")
        if not (self._watcher and self._feed.is_on_the_bus):
            raise web.HTTPConflict(text="This run takes no commands: it is over, or on no broker.")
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
