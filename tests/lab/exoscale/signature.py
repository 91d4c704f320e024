"""Checks the EXO2-HMAC-SHA256 signature of a request."""

import base64
import hmac
import time

from aiohttp import web

from lab.exoscale.model import Account, Refusal


def authenticate(request: web.BaseRequest, body: bytes, accounts: list[Account]) -> Account:
    scheme, _, rest = request.headers.get("Authorization", "").partition(" ")
    fields = {key: value for key, _, value in (part.partition("=") for part in rest.split(","))}
    account = next((account for account in accounts if account.key == fields.get("credential")), None)
    expires = fields.get("expires", "")
    if scheme != "EXO2-HMAC-SHA256" or account is None or not expires.isdecimal():
        raise Refusal(403, "Invalid key or request signature")

    names = sorted(name for name in set(request.query) if len(request.query.getall(name)) == 1)
    values = "".join(request.query[name] for name in names)
    head = f"{request.method} {request.rel_url.raw_path}"
    message = b"\n".join([head.encode(), body, values.encode(), b"", expires.encode()])
    expected = base64.b64encode(hmac.digest(account.secret.encode(), message, "sha256")).decode()
    if fields.get("signature") != expected or fields.get("signed-query-args", "") != ";".join(names):
        raise Refusal(403, "Invalid key or request signature")
    if int(expires) < time.time():
        raise Refusal(403, "The request has expired")
    return account
