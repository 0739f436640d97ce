"""Refuse a long request, in a way that its client can hear."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import HTTPException

MAX_BYTES = 8 * 2**20
_LINGER_SECONDS = 20  # or else a body with no end would hold its connection for ever


class BodyLimit:
    """Refuses a long body by its stated length, or else as soon as that much has come.

    Any answer goes out at once, but ends only when the rest of the body has been thrown away.
    Many clients read nothing until they have sent it all, and would see only a reset connection.
    """

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope.get("headers", ()))
        stated, n_bytes = int(headers.get(b"content-length", 0)), 0
        has_more = stated > 0 or b"transfer-encoding" in headers

        async def counted() -> Any:
            nonlocal n_bytes, has_more
            if stated <= MAX_BYTES:
                message = await receive()
                n_bytes += len(message.get("body", b""))
                has_more = message.get("more_body", False)
                if n_bytes <= MAX_BYTES:
                    return message
            raise HTTPException(413, f"The body is past the limit of {MAX_BYTES:,} bytes.")

        async def lingering(message: Any) -> None:
            if (
                has_more
                and message["type"] == "http.response.body"
                and not message.get("more_body")
            ):
                await send(message | {"more_body": True})
                await _discard_body(receive)
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, counted, lingering)


async def _discard_body(receive: Any) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass
