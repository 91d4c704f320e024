"""EC2's instance metadata service on loopback, with version 2 required."""

import json
import secrets
import time

from aiohttp import web

from lab.eks.identity import Key
from lab.http_server import serve
from lab.loop import Tasks, run

_ROLES = "/latest/meta-data/iam/security-credentials/"
_ROLE = "runner"


class InstanceMetadata:
    def __init__(self, key: Key, tasks: Tasks) -> None:
        self._key = key
        self._tokens: set[str] = set()
        self._runner, self._url = run(serve(self._handle, tasks))

    def environment(self) -> dict[str, str]:
        return {"AWS_EC2_METADATA_DISABLED": "false", "AWS_EC2_METADATA_SERVICE_ENDPOINT": self._url}

    def close(self) -> None:
        run(self._runner.cleanup())

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            if not 1 <= int(request.headers.get("X-aws-ec2-metadata-token-ttl-seconds", 0)) <= 21600:
                return web.Response(status=400)
            self._tokens.add(token := secrets.token_urlsafe())
            return web.Response(text=token)
        if request.headers.get("X-aws-ec2-metadata-token") not in self._tokens:
            return web.Response(status=401)
        if request.path == _ROLES:
            return web.Response(text=_ROLE)
        if request.path != _ROLES + _ROLE:
            return web.Response(status=404)
        key = self._key
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(key.expires))
        session = {"AccessKeyId": key.id, "SecretAccessKey": key.secret, "Token": key.token}
        return web.Response(text=json.dumps({"Code": "Success", **session, "Expiration": expiry}))
