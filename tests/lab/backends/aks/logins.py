"""The ways in which users log in to Azure, each as the variables that it takes."""

import json
import os
import time

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from lab.backends.aks import identity
from lab.backends.aks.api import CLUSTER_APPLICATION, Aks
from lab.managed.tokens import Login, rsa_key, rsa_key_pem


def logins(cloud: Aks) -> dict[str, Login]:
    """Those whose names start with `sdk` are known to Azure's Python client too."""
    pem, bundle, token_file = (cloud.directory / name for name in ("client.pem", "client.pfx", "token"))
    pem.write_text(rsa_key_pem() + identity.certificate().public_bytes(serialization.Encoding.PEM).decode())
    lock = serialization.BestAvailableEncryption(b"open sesame")
    bundle.write_bytes(
        pkcs12.serialize_key_and_certificates(b"lab", rsa_key(), identity.certificate(), None, lock)
    )
    token_file.write_text(identity.FEDERATED_TOKEN)
    sdk = {
        "AZURE_TENANT_ID": identity.TENANT,
        "AZURE_CLIENT_ID": identity.CLIENT,
        "AZURE_AUTHORITY_HOST": cloud.url,
    }
    arm = {"ARM_TENANT_ID": identity.TENANT, "ARM_CLIENT_ID": identity.CLIENT}
    pipeline = {
        "ARM_USE_OIDC": "true",
        "ACTIONS_ID_TOKEN_REQUEST_URL": cloud.url + "/pipeline/token?api-version=2.0",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": identity.PIPELINE_BEARER,
    }
    locked = {
        "AZURE_CLIENT_CERTIFICATE_PATH": str(bundle),
        "AZURE_CLIENT_CERTIFICATE_PASSWORD": "open sesame",
    }
    agent = {
        "IDENTITY_ENDPOINT": cloud.metadata_url + "/agent/token",
        "IDENTITY_HEADER": identity.AGENT_HEADER,
    }
    return {
        "sdk secret": Login("secret", sdk | {"AZURE_CLIENT_SECRET": identity.SECRET}),
        "sdk certificate": Login("certificate", sdk | {"AZURE_CLIENT_CERTIFICATE_PATH": str(pem)}),
        "sdk locked certificate": Login("certificate", sdk | locked),
        "sdk token file": Login("federation", sdk | {"AZURE_FEDERATED_TOKEN_FILE": str(token_file)}),
        "sdk machine": Login("machine", {}),
        "sdk agent": Login("agent", agent),
        "sdk command": Login(
            "command", {"PATH": _install_az(cloud), "AZURE_POD_IDENTITY_AUTHORITY_HOST": "http://127.0.0.1:9"}
        ),
        "secret": Login("secret", arm | {"ARM_CLIENT_SECRET": identity.SECRET + "\n"}),
        "token": Login("federation", arm | {"ARM_OIDC_TOKEN": identity.FEDERATED_TOKEN}),
        "pipeline": Login("federation", arm | pipeline),
        "chosen identity": Login("machine", arm | {"ARM_USE_MSI": "true"}),
    }


def _install_az(cloud: Aks) -> str:
    def printing(resource: str) -> str:
        reply = {
            "accessToken": cloud.identity.token_for("command", resource),
            "expires_on": int(time.time()) + 3600,
        }
        return f"*'account get-access-token '*'--resource {resource}'*) echo '{json.dumps(reply)}' ;;"

    cases = " ".join(map(printing, (cloud.url, CLUSTER_APPLICATION)))
    return cloud.install_program("az", f'case "$*" in {cases} *) exit 2 ;; esac') + os.pathsep + os.defpath
