"""Google's token endpoints, and the metadata server's."""

import base64
from datetime import UTC, datetime, timedelta

import jwt
from aiohttp import web

from lab.backends.gke.spec import discovery
from lab.loop import Json
from lab.managed.tokens import Tokens, rsa_key

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
KEY_ACCOUNT = "deployer@lab.iam.gserviceaccount.com"
OTHER_ACCOUNT = "operator@lab.iam.gserviceaccount.com"
CLIENT = {"client_id": "lab.apps.invalid", "client_secret": "secret-of-the-client"}
REFRESH_TOKEN = "1//refresh+token"
AUDIENCE = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/github"
SUBJECT_TOKEN = "token.of-the.pipeline"
PIPELINE_BEARER = "bearer-of-the-pipeline"


class Identity(Tokens):
    def expiry(self) -> str:
        return (datetime.now(UTC) + timedelta(seconds=self.life)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def accepts_request(self, request: web.BaseRequest) -> bool:
        return self.accepts(request.headers.get("Authorization", "").removeprefix("Bearer "), SCOPE)

    async def answer(self, request: web.BaseRequest) -> web.Response | None:
        """None if the request is not for it."""
        if request.path in ("/token", "/v1/token", "/v1/oauthtoken") and request.method == "POST":
            form = {key: str(value) for key, value in (await request.post()).items()}
            user, scope = self._grant(request, form)
            if not user:
                return web.json_response(
                    {"error": "invalid_grant", "error_description": "Bad credentials"}, status=400
                )
            return self._token(user, scope)
        if request.path.endswith(":generateAccessToken"):
            return self._impersonate(request, await request.json())
        if (
            request.path == "/pipeline/token"
            and request.headers.get("Authorization") == f"Bearer {PIPELINE_BEARER}"
        ):
            return web.json_response({"value": SUBJECT_TOKEN})
        if request.scheme == "http":
            return self._metadata(request)
        return None

    def _token(self, user: str, scope: str) -> web.Response:
        return web.json_response(
            {"access_token": self.issue(user, scope), "expires_in": self.life, "token_type": "Bearer"}
        )

    def _grant(self, request: web.BaseRequest, form: Json) -> tuple[str, str]:
        """The user, or nothing, and the scopes."""
        match request.path, form.get("grant_type"):
            case "/token", "refresh_token":
                is_known = (CLIENT | {"refresh_token": REFRESH_TOKEN}).items() <= form.items()
                return "login" if is_known else "", SCOPE
            case "/v1/oauthtoken", "refresh_token":
                basic = "Basic " + base64.b64encode(":".join(CLIENT.values()).encode()).decode()
                is_known = (
                    request.headers.get("Authorization") == basic and form["refresh_token"] == REFRESH_TOKEN
                )
                return "workforce" if is_known else "", SCOPE
            case "/token", "urn:ietf:params:oauth:grant-type:jwt-bearer":
                try:
                    audience = "https://oauth2.googleapis.com/token"
                    claims = jwt.decode(
                        form["assertion"],
                        rsa_key().public_key(),
                        ["RS256"],
                        audience=audience,
                        issuer=KEY_ACCOUNT,
                        leeway=5,
                    )
                except jwt.InvalidTokenError:
                    return "", ""
                return "key" if claims["exp"] - claims["iat"] <= 3600 else "", claims["scope"]
            case "/v1/token", "urn:ietf:params:oauth:grant-type:token-exchange":
                expected = {
                    "audience": AUDIENCE,
                    "subject_token": SUBJECT_TOKEN,
                    "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
                    "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
                }
                return "federation" if expected.items() <= form.items() else "", form.get("scope", "")
        return "", ""

    def _impersonate(self, request: web.BaseRequest, body: Json) -> web.Response:
        spec, schema = discovery("iamcredentials"), {"$ref": "GenerateAccessTokenRequest"}
        grant = self.issued.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        found = spec.find("POST", request.path)
        if not grant or not found or found[1] != ("-", OTHER_ACCOUNT) or any(spec.departures(body, schema)):
            return web.json_response({"error": {"code": 403, "message": "Permission denied"}}, status=403)
        token = self.issue(f"{grant.user} as operator", " ".join(body["scope"]))
        return web.json_response({"accessToken": token, "expireTime": self.expiry()})

    def _metadata(self, request: web.BaseRequest) -> web.Response:
        reply = web.Response(status=404)
        if request.headers.get("Metadata-Flavor") != "Google":
            reply = web.Response(status=403)
        elif request.path in ("/", "/computeMetadata/v1/project/project-id"):
            reply = web.Response(text="lab")
        elif request.path.startswith("/computeMetadata/v1/instance/service-accounts/"):
            account = web.json_response({"email": KEY_ACCOUNT, "scopes": [SCOPE]})
            reply = self._token("machine", SCOPE) if request.path.endswith("/token") else account
        reply.headers["Metadata-Flavor"] = "Google"
        return reply
