"""Entra ID's token endpoint, the managed identity's, and GitHub's for OIDC."""

import base64
import time
from datetime import UTC, datetime, timedelta
from functools import cache

import jwt
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.x509.oid import NameOID

from lab.loop import Json
from lab.managed.tokens import Tokens, rsa_key

TENANT = "7e0a1d52-0000-4000-8000-000000000001"
CLIENT = "7e0a1d52-0000-4000-8000-000000000002"
SECRET = "lab~secret+of&the=client"
FEDERATED_TOKEN = "token.of-the.pipeline"
PIPELINE_BEARER = "bearer-of-the-pipeline"
AGENT_HEADER = "header-of-the-agent"


@cache
def certificate() -> x509.Certificate:
    name, now = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "lab")]), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, rsa_key().public_key(), 1, now, now + timedelta(days=1))
    return builder.sign(rsa_key(), hashes.SHA256())


def _refusal(status: int, error: str, description: str) -> web.Response:
    return web.json_response({"error": error, "error_description": description}, status=status)


class Identity(Tokens):
    def token_for(self, user: str, resource: str) -> str:
        return self.issue(user, resource.rstrip("/"), {"oid": CLIENT, "appid": CLIENT, "tid": TENANT})

    async def answer(self, request: web.BaseRequest) -> web.Response | None:
        """None if the request is not for it."""
        tenant_url = f"https://{request.host}/{TENANT}"
        if request.path == f"/{TENANT}/v2.0/.well-known/openid-configuration":
            endpoints = {
                f"{name}_endpoint": f"{tenant_url}/oauth2/v2.0/{path}"
                for name, path in (("token", "token"), ("authorization", "authorize"))
            }
            return web.json_response(endpoints | {"issuer": f"{tenant_url}/v2.0"})
        if request.path.endswith("/oauth2/v2.0/token") and request.method == "POST":
            return self._application_token(request, {k: str(v) for k, v in (await request.post()).items()})
        if request.path == "/pipeline/token":
            is_known = request.headers.get("Authorization") == f"Bearer {PIPELINE_BEARER}"
            if is_known and request.query.get("audience") == "api://AzureADTokenExchange":
                return web.json_response({"value": FEDERATED_TOKEN})
            return _refusal(401, "unauthorized", "unknown job or audience")
        if request.path in ("/metadata/identity/oauth2/token", "/agent/token"):
            return self._managed_token(request)
        return None

    def _application_token(self, request: web.BaseRequest, form: Json) -> web.Response:
        if not request.path.startswith(f"/{TENANT}/") or form.get("client_id") != CLIENT:
            return _refusal(400, "unauthorized_client", "AADSTS700016: the application was not found")
        if form.get("grant_type") != "client_credentials" or not form.get("scope", "").endswith("/.default"):
            return _refusal(400, "invalid_scope", "AADSTS1002012: the scope must end with /.default")
        user = self._user_of(form, f"https://{request.host}{request.path}")
        if not user:
            return _refusal(401, "invalid_client", "AADSTS7000215: invalid client secret or assertion")
        token = self.token_for(user, form["scope"].removesuffix("/.default"))
        return web.json_response({"token_type": "Bearer", "expires_in": self.life, "access_token": token})

    def _user_of(self, form: Json, audience: str) -> str:
        if form.get("client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer":
            return "secret" if form.get("client_secret") == SECRET else ""
        assertion = form["client_assertion"]
        if assertion == FEDERATED_TOKEN:
            return "federation"
        try:
            header = jwt.get_unverified_header(assertion)
            jwt.decode(
                assertion,
                rsa_key().public_key(),
                ["RS256", "PS256"],
                {"require": ["exp", "jti"]},
                audience=audience,
                issuer=CLIENT,
                subject=CLIENT,
                leeway=5,
            )
        except jwt.InvalidTokenError:
            return ""
        name, digest = ("x5t", hashes.SHA1()) if "x5t" in header else ("x5t#S256", hashes.SHA256())
        thumbprint = base64.urlsafe_b64encode(certificate().fingerprint(digest)).decode()
        return "certificate" if header.get(name, "").rstrip("=") == thumbprint.rstrip("=") else ""

    def _managed_token(self, request: web.BaseRequest) -> web.Response:
        is_agent = request.path == "/agent/token"
        header, value = ("X-IDENTITY-HEADER", AGENT_HEADER) if is_agent else ("Metadata", "true")
        if request.headers.get(header) != value or not {"api-version", "resource"} <= request.query.keys():
            return _refusal(400, "invalid_request", "a required header or parameter is missing")
        if request.query.get("client_id", CLIENT) != CLIENT:
            return _refusal(400, "invalid_request", "Identity not found")
        resource = request.query["resource"]
        reply = {
            "access_token": self.token_for("agent" if is_agent else "machine", resource),
            "resource": resource,
        }
        if not is_agent:
            reply["expires_in"] = str(self.life)
        return web.json_response(
            reply | {"expires_on": str(int(time.time()) + self.life), "token_type": "Bearer"}
        )
