"""Azure's and Google's own libraries log in to the stand-ins from the same variables and files as we do."""

import subprocess
import sys

import pytest

from lab.backends.aks.logins import logins as azure_logins
from lab.backends.gke.identity import SCOPE
from lab.backends.gke.logins import logins as google_logins
from lab.managed.site import site_of
from lab.pulumi import sealed_environment

AZURE = """
from azure.identity import DefaultAzureCredential
print(DefaultAzureCredential(disable_instance_discovery=True).get_token("{audience}/.default").token)
"""
GOOGLE = """
import google.auth, google.auth.transport.requests, google.oauth2.credentials
credentials, _ = google.auth.default(["{audience}"])
if type(credentials) is google.oauth2.credentials.Credentials:  # it does not take this from the file
    credentials = credentials.with_token_uri("{url}/token")
credentials.refresh(google.auth.transport.requests.Request())
print(credentials.token)
"""


@pytest.mark.parametrize(
    ("name", "logins", "script"),
    [("aks", azure_logins, AZURE), ("gke", google_logins, GOOGLE)],
    ids=["azure", "google"],
)
def test_the_vendors_library_is_taken_for_the_same_user(lab, name, logins, script):
    with site_of(lab, name) as site:
        cloud = site.cloud
        audience = cloud.url if name == "aks" else SCOPE
        env = sealed_environment(lab.directory / "home") | cloud.endpoints()
        env |= {"REQUESTS_CA_BUNDLE": env["SSL_CERT_FILE"], "GCE_METADATA_IP": env["GCE_METADATA_HOST"]}
        shared = {way: login for way, login in logins(cloud).items() if way.startswith("sdk")}
        assert len(shared) == 7
        for way, login in shared.items():
            command = [sys.executable, "-c", script.format(audience=audience, url=cloud.url)]
            done = subprocess.run(command, env=env | login.variables, capture_output=True, text=True)
            assert done.returncode == 0, f"{way}: {done.stderr}"
            assert cloud.identity.accepts(done.stdout.strip(), audience), way
            assert cloud.identity.users[-1] == login.user, way
