"""Each way to log in to AKS, GKE and Kapsule reaches the cloud and the cluster."""

import json
import time

import pytest

from lab.backends.aks import identity as azure
from lab.backends.aks.logins import logins as azure_logins
from lab.backends.gke.logins import logins as google_logins
from lab.backends.scaleway.api import SECRET_KEY
from lab.faults import Match


def look(site, variables, ok=True, **stage):
    stage |= {"name": "dev", site.cloud.block: site.cloud.stage()}
    env = site.cloud.endpoints() | variables
    return site.lab.command("drift", "--stage", json.dumps(stage), env=env).wait(ok=ok).output


@pytest.mark.parametrize(("name", "logins"), [("aks", azure_logins), ("gke", google_logins)])
def test_each_login_is_taken_for_its_user(request, name, logins):
    site = request.getfixturevalue(name)
    for way, login in logins(site.cloud).items():
        site.cloud.identity.users.clear()
        look(site, login.variables)
        assert set(site.cloud.identity.users) == {login.user}, way


def test_a_failed_azure_login_names_its_source_and_no_secret(aks):
    login = aks.cloud.environment()
    said = look(aks, login | {"ARM_CLIENT_SECRET": "wrong-secret-value"}, ok=False)
    assert "ARM_CLIENT_SECRET" in said and "AADSTS7000215" in said and "wrong-secret-value" not in said
    assert "needs a tenant" in look(aks, login | {"ARM_TENANT_ID": ""}, ok=False)
    assert "Run `az login`" in look(
        aks, {"AZURE_POD_IDENTITY_AUTHORITY_HOST": "http://127.0.0.1:9"}, ok=False
    )
    locked = azure_logins(aks.cloud)["sdk locked certificate"].variables | {
        "AZURE_CLIENT_CERTIFICATE_PASSWORD": "no"
    }
    assert "its password is wrong" in look(aks, locked, ok=False)
    assert "must be an https URL" in look(
        aks, login | {"AZURE_AUTHORITY_HOST": "http://login.invalid"}, ok=False
    )

    look(aks, login | {"ARM_CLIENT_SECRET": "wrong-secret-value"}, azureClientSecret=azure.SECRET)


def test_a_google_key_works_however_it_was_saved(gke):
    key = google_logins(gke.cloud)["key as text"].variables["GOOGLE_CREDENTIALS"]
    path = gke.cloud.directory / "saved key.json"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(key.replace("\n", "\r\n").encode(encoding))
        look(gke, {}, googleCredentials=str(path))

    said = look(gke, {"GOOGLE_CREDENTIALS": key[:-20]}, ok=False)
    assert "GOOGLE_CREDENTIALS is not valid JSON" in said and "PRIVATE KEY" not in said
    said = look(gke, {"GOOGLE_CREDENTIALS": "c2VjcmV0IGluIGJhc2U2NA=="}, ok=False)
    assert "neither JSON nor the path" in said and "c2VjcmV0" not in said
    assert "gcloud auth application-default login" in look(
        gke, {"GCE_METADATA_HOST": "127.0.0.1:9"}, ok=False
    )


def test_a_token_that_is_rejected_or_has_run_out_is_renewed(gke):
    key = google_logins(gke.cloud)["sdk key"].variables
    tokens = gke.cloud.identity
    gke.cloud.faults.on(Match("GET"), tokens.issued.clear, applied=False)
    look(gke, key)

    tokens.life = 2
    gke.cloud.faults.on(Match("GET"), lambda: time.sleep(2.5))
    since = len(gke.cloud.faults.calls)
    look(gke, key)
    assert 401 not in [call.status for call in gke.cloud.faults.calls[since:]]


def test_scaleways_key_comes_from_the_config_the_variables_or_the_commands_file(scaleway):
    wrong = SECRET_KEY.replace("cafe", "beef")
    path = scaleway.cloud.directory / "scw" / "config.yaml"
    path.parent.mkdir()
    file = f"secret_key: {wrong}\nactive_profile: prod\nprofiles:\n  prod:\n    secret_key: {SECRET_KEY}\n"
    path.write_bytes(file.replace("\n", "\r\n").encode("utf-8-sig"))
    home = {"XDG_CONFIG_HOME": str(scaleway.cloud.directory)}

    look(scaleway, home)
    look(scaleway, home | {"SCW_SECRET_KEY": wrong}, scalewayProfile="prod")
    look(scaleway, {"SCW_SECRET_KEY": wrong}, scalewaySecretKey=SECRET_KEY)

    said = look(scaleway, {"SCW_CONFIG_PATH": str(path), "SCW_PROFILE": "default"}, ok=False)
    assert "401" in said and "config.yaml" in said and wrong not in said
    assert "It has: prod" in look(scaleway, home | {"SCW_PROFILE": "qa"}, ok=False)
    assert "is not a UUID" in look(scaleway, {"SCW_SECRET_KEY": "SCWXXXXXXXXXXXXXXXXX"}, ok=False)
    assert "scw init" in look(scaleway, {}, ok=False)
