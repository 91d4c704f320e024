# What the preflight reads. A preview, `safenodepool check` and `safenodepool status` need no more.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: safenodepool-read
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, persistentvolumes, persistentvolumeclaims, resourcequotas]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: ["", batch]
    resources: [replicationcontrollers, cronjobs]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  - apiGroups: [apps.kruise.io]
    resources: [clonesets]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [volumes, replicas, settings]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments, csinodes]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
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
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: safenodepool-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: safenodepool-read}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safenodepool-readers}
---
# The pools' records and Leases, which tell a preview and `safenodepool status` of a rollout that is under way.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: safenodepool-read
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: safenodepool-read
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: safenodepool-read}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safenodepool-readers}
