# What a rollout needs. docs/permissions.md says which rules are powerful.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: safenodepool
rules:
  # To cordon and mark nodes, and to detach pods from their ReplicaSets.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch, patch]
  # To take a pod out of its Services before it stops.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # To move a pod within its budget, and to say why.
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  # To decide how each pod moves, and whether it could start again. So are the rules that have no comment.
  - apiGroups: [""]
    resources: [namespaces, services, persistentvolumes, persistentvolumeclaims, resourcequotas]
    verbs: [list, watch]
  # To see that a new pod gets traffic, and that an old one no longer does.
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
  # To see where each volume's replicas are.
  - apiGroups: [longhorn.io]
    resources: [volumes, replicas, settings]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # To see when volumes have left a machine.
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments, csinodes]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # To find load balancers that send straight to pods.
  - apiGroups: [networking.k8s.io, elbv2.k8s.aws, eks.amazonaws.com]
    resources: [ingresses, targetgroupbindings]
    verbs: [list]
  # These two show which labels a pod must keep while it moves.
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
  # To ask an operator's resource whether it still wants a pod that has gone.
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
  # To keep two runs from changing one pool, and to see other pools' rollouts.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  # To store each pool's record.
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
  # To see that the new nodes are alive.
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
