"""The ways in which users log in to Google Cloud, each as the variables that it takes."""

import json
import os

from lab.backends.gke import identity
from lab.backends.gke.api import Gke
from lab.loop import Json
from lab.managed.tokens import Login, rsa_key_pem


def logins(cloud: Gke) -> dict[str, Login]:
    """Those whose names start with `sdk` are known to Google's Python client too."""

    def saved(name: str, file: Json) -> dict[str, str]:
        (cloud.directory / name).write_text(json.dumps(file))
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(cloud.directory / name)}

    token_uri = {"token_uri": cloud.url + "/token"}
    key = {"type": "service_account", "client_email": identity.KEY_ACCOUNT, "private_key": rsa_key_pem()}
    key |= {"private_key_id": "1", "project_id": "lab"} | token_uri
    user = {"type": "authorized_user", "refresh_token": identity.REFRESH_TOKEN} | identity.CLIENT | token_uri
    saved("application_default_credentials.json", user)
    (cloud.directory / "subject").write_text(identity.SUBJECT_TOKEN)
    federation: Json = {
        "type": "external_account",
        "audience": identity.AUDIENCE,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": cloud.url + "/v1/token",
        "credential_source": {"file": str(cloud.directory / "subject")},
    }
    pipeline = {
        "url": cloud.url + "/pipeline/token?audience=ci",
        "headers": {"Authorization": f"Bearer {identity.PIPELINE_BEARER}"},
        "format": {"type": "json", "subject_token_field_name": "value"},
    }
    url = f"{cloud.url}/v1/projects/-/serviceAccounts/{identity.OTHER_ACCOUNT}:generateAccessToken"
    acting: Json = {"service_account_impersonation_url": url}
    workforce = user | {"type": "external_account_authorized_user", "token_url": cloud.url + "/v1/oauthtoken"}
    impersonated = acting | {"type": "impersonated_service_account", "source_credentials": key}
    return {
        "sdk key": Login("key", saved("key.json", key)),
        "sdk login": Login("login", {"CLOUDSDK_CONFIG": str(cloud.directory)}),
        "sdk token file": Login("federation", saved("file.json", federation)),
        "sdk pipeline": Login(
            "federation as operator", saved("ci.json", federation | acting | {"credential_source": pipeline})
        ),
        "sdk workforce": Login("workforce", saved("workforce.json", workforce)),
        "sdk impersonation": Login("key as operator", saved("acting.json", impersonated)),
        "sdk machine": Login("machine", {}),
        "key as text": Login("key", {"GOOGLE_CREDENTIALS": json.dumps(key, indent=2)}),
        "token": Login(
            "token as operator",
            cloud.environment() | {"GOOGLE_IMPERSONATE_SERVICE_ACCOUNT": identity.OTHER_ACCOUNT},
        ),
        "command": Login("command", {"PATH": _install_gcloud(cloud)}),
    }


def _install_gcloud(cloud: Gke) -> str:
    credential = {
        "access_token": cloud.identity.issue("command", identity.SCOPE),
        "token_expiry": cloud.identity.expiry(),
    }
    script = f"[ \"$1 $2\" = 'config config-helper' ] && echo '{json.dumps({'credential': credential})}'"
    return cloud.install_program("gcloud", script) + os.pathsep + os.defpath
