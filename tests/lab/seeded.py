"""Small random clusters of plain objects, many of which can share one API server.

Each has a namespace and a node label of its own. Its pods sit on the old nodes at random, whatever their
constraints, so that they may well not fit on new nodes like the old.
"""

import random
from dataclasses import dataclass, field

from lab import storage, workloads
from lab.loop import Json

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
_ZONES = ("a", "b", "c")
_TAINT = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}


@dataclass
class Shape:
    """One node, or an old node and its successor."""

    labels: dict[str, str]
    allocatable: dict[str, str]
    taints: list[Json]
    attach_limit: int


@dataclass
class App:
    controller: Json
    homes: list[str]  # each pod's node
    claims: dict[int, str] = field(default_factory=dict)  # by pod

    @property
    def name(self) -> str:
        return str(self.controller["metadata"]["name"])


class SeededCluster:
    def __init__(self, seed: int) -> None:
        self.name = f"seed-{seed}"
        self._random = dice = random.Random(seed)
        self._zones = _ZONES[: dice.randint(1, 3)]
        taints = [_TAINT] if dice.random() < 0.25 else []
        self._tainted = bool(taints)
        self.old = {f"{self.name}-old-{n}": self._shape(taints) for n in range(dice.randint(2, 5))}
        self.new = {name.replace("-old-", "-new-"): shape for name, shape in self.old.items()}
        self.staying = {f"{self.name}-other-{n}": self._shape([]) for n in range(dice.choice((0, 0, 1, 2)))}
        self.volumes: list[Json] = []
        self.apps: list[App] = []
        for index in range(dice.randint(2, 5)):
            self.apps.append(self._app(f"app{index}"))
        agent = {"nodeSelector": {"cluster": self.name}, "tolerations": [{"operator": "Exists"}]}
        cpu = dice.choice(("10m", "200m", "500m"))
        self.daemon_set = workloads.daemon_set("agent", namespace=self.name, cpu=cpu, pod_spec=agent)

    def node(self, name: str) -> list[Json]:
        shape = (self.old | self.new | self.staying)[name]
        labels = shape.labels | {HOSTNAME: name} | ({"leaving": self.name} if name in self.old else {})
        status = {
            "capacity": shape.allocatable,
            "allocatable": shape.allocatable,
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": "v1.34.3"},
        }
        driver = {"name": storage.DRIVER, "nodeID": name, "allocatable": {"count": shape.attach_limit}}
        metadata = {"name": name, "labels": labels}
        return [
            {"kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": [driver]}},
            {"kind": "Node", "metadata": metadata, "spec": {"taints": shape.taints}, "status": status},
        ]

    def _shape(self, taints: list[Json]) -> Shape:
        pick = self._random.choice
        labels = {"cluster": self.name, ZONE: pick(self._zones), "disk": pick(("ssd", "ssd", "hdd"))}
        room = {"cpu": pick(("2", "4")), "memory": pick(("4Gi", "8Gi")), "pods": pick(("5", "20", "20"))}
        gpus = {"example.test/gpu": "2"} if self._random.random() < 0.6 else {}
        return Shape(labels, room | gpus, taints, pick((1, 2, 8)))

    def _app(self, name: str) -> App:
        dice = self._random
        homes = dice.choices([*self.old, *self.staying], k=dice.randint(1, 4))
        requests = {"cpu": f"{dice.choice((50, 100, 100, 250, 500, 900, 1400))}m"}
        requests["memory"] = f"{dice.choice((64, 256, 512, 1024, 2600))}Mi"
        container: Json = {"resources": {"requests": requests}}
        spec: Json = {"nodeSelector": {"cluster": self.name}}
        if self._tainted and dice.random() < 0.95:
            spec["tolerations"] = [dice.choice((_TAINT, {"key": "dedicated", "operator": "Exists"}))]
        for _ in range(dice.choice((0, 0, 0, 1, 1, 2))):
            self._constrain(name, spec, container)
        controller = workloads.stateful_set(
            name, len(homes), namespace=self.name, pod_spec=spec, container=container
        )
        app = App(controller, homes)
        if dice.random() < 0.2:
            for index, home in enumerate(homes):
                zone = (self.old | self.staying)[home].labels[ZONE] if dice.random() < 0.9 else "c"
                app.claims[index] = f"{self.name}-{name}-{index}"
                self._add_volume(app.claims[index], zone)
        return app

    def _constrain(self, name: str, spec: Json, container: Json) -> None:
        dice = self._random
        key = dice.choice((HOSTNAME, HOSTNAME, ZONE))
        other = dice.choice([name, *(app.name for app in self.apps)])

        def require(kind: str, rule: object) -> None:
            spec.setdefault("affinity", {})[kind] = {"requiredDuringSchedulingIgnoredDuringExecution": rule}

        def near(app: str) -> list[Json]:
            return [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]

        match dice.randrange(9):
            case 0:
                spec["nodeSelector"]["disk"] = dice.choice(("ssd", "hdd"))
            case 1:
                rule = {"key": ZONE, "operator": dice.choice(("In", "NotIn")), "values": [dice.choice("ab")]}
                require("nodeAffinity", {"nodeSelectorTerms": [{"matchExpressions": [rule]}]})
            case 2:
                require("podAffinity", near(other))
            case 3:
                require("podAntiAffinity", near(dice.choice((name, other))))
            case 4 | 5:
                spec.update(workloads.spread(name, key))
                extras: list[Json] = [
                    {},
                    {},
                    {"maxSkew": 2},
                    {"minDomains": 3},
                    {"nodeTaintsPolicy": "Honor"},
                ]
                spec["topologySpreadConstraints"][0].update(dice.choice(extras))
            case 6:
                port = {"hostPort": dice.choice((80, 443)), "protocol": dice.choice(("TCP", "UDP"))}
                container["ports"] = [port | {"containerPort": 8080}]
            case 7:
                container["resources"]["limits"] = {"example.test/gpu": "1"}
            case _:
                resources = {"requests": {"cpu": dice.choice(("300m", "1"))}}
                helper = {"name": "helper", "image": "example.test/helper:1", "resources": resources}
                spec["initContainers"] = [helper | dice.choice(({}, {"restartPolicy": "Always"}))]

    def _add_volume(self, name: str, zone: str) -> None:
        volume, claim = storage.disk(name, (ZONE, zone))
        claim["metadata"] |= {
            "namespace": self.name,
            "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
        }
        self.volumes += [volume, claim]


def pod_of(controller: Json, name: str, node: str = "", claim: str = "") -> Json:
    """A pod as this stored controller would make it."""
    template = controller["spec"]["template"]
    metadata = template["metadata"] | {"name": name, "namespace": controller["metadata"]["namespace"]}
    spec = template["spec"] | {"nodeName": node} | (storage.mounting(claim) if claim else {})
    return workloads.owned_by(controller, {"kind": "Pod", "metadata": metadata, "spec": spec})
