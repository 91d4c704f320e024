# Optional, beside rollout.yaml: lets the preview ask whether each workload's replacement would be admitted.
# RBAC has no verb for a dry run, so this is the right to create pods. docs/permissions.md says what that means.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: safenodepool-rehearse
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: safenodepool-rehearse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: safenodepool-rehearse}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safenodepool}
