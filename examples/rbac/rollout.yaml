# What a rollout needs. docs/permissions.md gives the reason for each rule.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: safenodepool
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces, services, persistentvolumes, persistentvolumeclaims, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: ["", batch]
    resources: [replicationcontrollers, cronjobs]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list, watch]
  - apiGroups: [apps.kruise.io]
    resources: [clonesets]
    verbs: [list, watch]
  - apiGroups: [longhorn.io]
    resources: [volumes, replicas, settings]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments, csinodes]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io, elbv2.k8s.aws, eks.amazonaws.com]
    resources: [ingresses, targetgroupbindings]
    verbs: [list]
  - apiGroups: [cilium.io, crd.projectcalico.org, crd.antrea.io, policy.networking.k8s.io, networking.k8s.aws]
    resources:
      - ciliumnetworkpolicies
      - ciliumclusterwidenetworkpolicies
      - networkpolicies
      - globalnetworkpolicies
      - clusternetworkpolicies
      - adminnetworkpolicies
      - baselineadminnetworkpolicies
      - applicationnetworkpolicies
    verbs: [list]
  - apiGroups: [security.istio.io, policy.linkerd.io]
    resources: [authorizationpolicies, peerauthentications, requestauthentications, servers]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: safenodepool
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, update, delete]
  # Only for workloads that tolerate a cordon.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: safenodepool
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: safenodepool
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: safenodepool}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safenodepool}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: safenodepool
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: safenodepool}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safenodepool}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: safenodepool
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: safenodepool}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safenodepool}
