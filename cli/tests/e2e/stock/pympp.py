"""Pays with pympp, and prints what it got as JSON."""

import asyncio
import json
import sys
from typing import Any

from mpp.client import Mpp
from mpp.methods.tempo import TempoAccount
from mpp.methods.tempo import client as tempo


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    """pympp knows public hosts, so no other host is looked up or dialled."""
    if event in ("socket.connect", "socket.getaddrinfo"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise RuntimeError(f"{host!r} is not part of this test")


async def buy(job: dict[str, Any]) -> list[dict[str, Any]]:
    account = TempoAccount.from_key(job["key"])
    method = tempo.charge(account=account, rpc_url=job["rpc"], chain_id=job["chainId"])
    async with Mpp(methods=[method]) as client:
        answers = [await client.fetch(job["url"], method="POST", content=body, timeout=60) for body in job["bodies"]]
    return [{"status": answer.status_code, "headers": dict(answer.headers), "body": answer.text} for answer in answers]


sys.addaudithook(stay_on_loopback)
# anvil takes an expiring nonce for 30 seconds at most.
tempo.EXPIRING_NONCE_VALID_BEFORE_SECS = 25
print(json.dumps({sys.argv[1]: asyncio.run(buy(json.loads(sys.argv[2])))}))
