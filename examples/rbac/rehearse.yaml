# Optional, beside rollout.yaml: lets a run check that a pod which stops first could start again.
# RBAC has no verb for a dry run, or for a Secret's keys alone. docs/permissions.md says what this grants.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: safenodepool-rehearse
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: safenodepool-rehearse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: safenodepool-rehearse}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safenodepool}
