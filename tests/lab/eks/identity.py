"""Who is calling: keys, and signatures as botocore's own signer computes them."""

import base64
import re
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from lab.eks.spec import Refusal

REGION = "eu-central-1"
_TOKEN_PREFIX = "Bearer k8s-aws-v1."


@dataclass
class Key:
    account: str
    role: str = ""  # set for a session
    id: str = field(default_factory=lambda: "LAB" + secrets.token_hex(8).upper())
    secret: str = field(default_factory=lambda: secrets.token_urlsafe(30))
    token: str = ""
    expires: float = float("inf")


class Keys:
    def __init__(self) -> None:
        self.all: list[Key] = []
        self.used: list[Key] = []  # for each signed request

    def add(self, account: str) -> Key:
        self.all.append(Key(account))
        return self.all[-1]

    def start_session(self, role: str) -> Key:
        token = secrets.token_urlsafe(30) + "/+="
        self.all.append(Key(role.split(":")[4], role, token=token, expires=time.time() + 3600))
        return self.all[-1]

    def authenticate(self, service: str, request: web.BaseRequest, body: bytes) -> Key:
        pattern = r"AWS4-HMAC-SHA256 Credential=(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        match = re.fullmatch(pattern, request.headers.get("Authorization", ""))
        if not match:
            raise Refusal(403, "MissingAuthenticationToken", "The request is not signed")
        headers = {name: request.headers[name] for name in match[2].split(";")}
        signed = AWSRequest(request.method, f"http://{request.host}{request.raw_path}", headers, body)
        token = headers.get("x-amz-security-token", "")
        self.used.append(self._verify(service, signed, match[1], headers["x-amz-date"], token, match[3]))
        return self.used[-1]

    def of_cluster_token(self, authorization: str, cluster: str, sts: str) -> Key | None:
        """Does the work of the API server's authenticator, and of the STS call that it makes."""
        text = authorization.removeprefix(_TOKEN_PREFIX)
        if text == authorization or not re.fullmatch(r"[\w-]+", text):
            return None
        url, _, signature = base64.urlsafe_b64decode(text + "==").decode().partition("&X-Amz-Signature=")
        query = dict(parse_qsl(urlsplit(url).query))
        wanted = {"Action": "GetCallerIdentity", "X-Amz-SignedHeaders": "host;x-k8s-aws-id"}
        if not (url.startswith(sts + "/?") and wanted.items() <= query.items()):
            return None
        signed = AWSRequest("GET", url, {"x-k8s-aws-id": cluster})
        token = query.get("X-Amz-Security-Token", "")
        try:
            return self._verify(
                "sts", signed, query["X-Amz-Credential"], query["X-Amz-Date"], token, signature
            )
        except Refusal:
            return None

    def _verify(
        self, service: str, request: AWSRequest, credential: str, stamp: str, token: str, signature: str
    ) -> Key:
        key = next((key for key in self.all if credential.startswith(key.id + "/")), None)
        if key is None or key.token != token:
            raise Refusal(403, "UnrecognizedClientException", "The security token is not valid")
        if key.expires < time.time():
            raise Refusal(403, "ExpiredTokenException", "The security token has expired")
        signer = SigV4Auth(Credentials(key.id, key.secret), service, REGION)
        request.context["timestamp"] = stamp
        expected = signer.signature(
            signer.string_to_sign(request, signer.canonical_request(request)), request
        )
        if (credential, signature) != (signer.scope(request), expected):
            raise Refusal(403, "InvalidSignatureException", "The signature does not match")
        return key
