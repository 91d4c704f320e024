"""Three of OpenShift's security context constraints, by its admission plugin and its review API."""

from lab.admission import Webhook, rule
from lab.cluster import Cluster
from lab.loop import Json

_GROUP = "security.openshift.io"
_REVIEWS = "podsecuritypolicyreviews"
# By priority, and then from the strictest.
_CONSTRAINTS = ("anyuid", "restricted-v2", "hostnetwork")
_RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def _review_kind() -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": _GROUP,
        "scope": "Namespaced",
        "names": {"plural": _REVIEWS, "kind": "PodSecurityPolicyReview"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return {"kind": "CustomResourceDefinition", "metadata": {"name": f"{_REVIEWS}.{_GROUP}"}, "spec": spec}


def _adding(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}


class SecurityConstraints(Webhook):
    """An administrator may use all of them, and a service account those of `granted`."""

    kind = "MutatingWebhookConfiguration"

    def __init__(self, cluster: Cluster) -> None:
        self.granted = {"restricted-v2"}
        cluster.deploy({"kind": "Namespace", "metadata": {"name": "openshift-config"}}, _review_kind())
        cluster.kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
        rules = [rule("pods", "CREATE"), rule(_REVIEWS, "CREATE") | {"apiGroups": [_GROUP]}]
        super().__init__(cluster, "constraints", "pods", self._refusal, rules=rules)

    def changes(self, asked: Json) -> list[Json]:
        if asked["kind"]["kind"] != "Pod":
            names = self._admitting(asked["object"]["spec"]["template"]["spec"], is_admin=False)
            allowed = [{"name": "default", "allowedBy": {"name": name}} for name in names]
            # A custom resource needs a name, which the real review does not.
            return [
                _adding("/metadata", {"name": "review", "namespace": asked["namespace"]}),
                _adding("/status", {"allowedServiceAccounts": allowed}),
            ]
        chosen = self._choices(asked)[0]
        annotations = asked["object"]["metadata"].get("annotations", {}) | {"openshift.io/scc": chosen}
        patch = [_adding("/metadata/annotations", annotations)]
        if chosen == "restricted-v2":
            patch.append(_adding("/spec/containers/0/securityContext", _RESTRICTED))
        return patch

    def _refusal(self, asked: Json) -> str | None:
        is_refused = asked["kind"]["kind"] == "Pod" and not self._choices(asked)
        return "unable to validate against any security context constraint" if is_refused else None

    def _choices(self, asked: Json) -> list[str]:
        pod = asked["object"]
        required = pod["metadata"].get("annotations", {}).get("openshift.io/required-scc")
        names = self._admitting(pod["spec"], "system:masters" in asked["userInfo"]["groups"])
        return [name for name in names if required in (None, name)]

    def _admitting(self, spec: Json, is_admin: bool) -> list[str]:
        usable = (name for name in _CONSTRAINTS if is_admin or name in self.granted)
        return [name for name in usable if name == "hostnetwork" or not spec.get("hostNetwork")]
