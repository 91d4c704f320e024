"""Stands in for kube-proxy: follows the real EndpointSlices, up to a second late.

After the API server was away, it watches again as late as kube-proxy does.
"""

import asyncio
import random
from dataclasses import dataclass

from lab.kube import Client, Informer
from lab.loop import Json, Tasks

# While endpoints keep changing, as in any real cluster, kube-proxy writes its rules this often.
_SYNC_SECONDS = 1.0


def name_of(namespace: str, name: str) -> str:
    return name if namespace == "default" else f"{namespace}/{name}"


@dataclass(frozen=True)
class Endpoint:
    pod_uid: str
    pod: str
    node: str
    ready: bool
    draining: bool  # terminating, yet still serving


class ReflectorPauses:
    """client-go doubles its pause from 0.8 s up to 30 s, and adds up to as much again by chance."""

    def __init__(self) -> None:
        self._least = 0.8
        self._dice = random.Random(1)

    def next(self) -> float:
        pause, self._least = self._least, min(2 * self._least, 30)
        return self._dice.uniform(pause, 2 * pause)


class ServiceProxy:
    def __init__(self, client: Client, tasks: Tasks) -> None:
        self.lag = _SYNC_SECONDS  # at most
        # kube-proxy keeps a pod's open connections whatever becomes of its endpoint. Cilium does not.
        self.keeps_unready = True
        self.keeps_unlisted = True
        self.resets: list[tuple[str, Endpoint]] = []  # by Service, those whose connections it has reset
        self._unsynced: list[tuple[str, str, list[Endpoint]]] = []
        tasks.spawn(self._sync_for_ever())
        self._slices: dict[str, dict[str, list[Endpoint]]] = {}
        self._services: dict[str, Json] = {}
        for kind, listener in (("EndpointSlice", self._on_slice), ("Service", self._on_service)):
            informer = Informer(client, kind)
            informer.pause = ReflectorPauses().next
            informer.listeners.append(listener)
            tasks.spawn(informer.follow())

    def services(self) -> list[str]:
        return sorted(name for name, service in self._services.items() if service["spec"].get("selector"))

    def is_local(self, service: str) -> bool:
        return bool(self._services.get(service, {}).get("spec", {}).get("externalTrafficPolicy") == "Local")

    def endpoints(self, service: str, node: str | None = None) -> list[Endpoint]:
        slices = self._slices.get(service, {}).values()
        return [endpoint for endpoints in slices for endpoint in endpoints if node in (None, endpoint.node)]

    def targets(self, service: str, node: str | None = None) -> list[Endpoint]:
        """Where traffic goes: to ready endpoints, or to draining ones when none is ready."""
        endpoints = self.endpoints(service, node)
        return [e for e in endpoints if e.ready] or [e for e in endpoints if e.draining]

    def _on_service(self, service: Json, gone: bool) -> None:
        name = name_of(service["metadata"]["namespace"], service["metadata"]["name"])
        if gone:
            self._services.pop(name, None)
        else:
            self._services[name] = service

    def _on_slice(self, item: Json, gone: bool) -> None:
        meta = item["metadata"]
        service = name_of(meta["namespace"], meta.get("labels", {}).get("kubernetes.io/service-name", ""))
        entries = [] if gone else item.get("endpoints") or []
        endpoints = [_endpoint(entry) for entry in entries if "targetRef" in entry]
        self._unsynced.append((service, meta["uid"], endpoints))

    async def _sync_for_ever(self) -> None:
        while True:
            await asyncio.sleep(self.lag)
            for service, uid, endpoints in self._unsynced:
                slices = self._slices.setdefault(service, {})
                self.resets += [
                    (service, old) for old in slices.get(uid, []) if self._is_reset(old, endpoints)
                ]
                slices[uid] = endpoints
            self._unsynced.clear()

    def _is_reset(self, old: Endpoint, endpoints: list[Endpoint]) -> bool:
        new = next((endpoint for endpoint in endpoints if endpoint.pod_uid == old.pod_uid), None)
        if not old.ready:
            return False
        if new is None:
            return not self.keeps_unlisted
        return not (new.ready or new.draining or self.keeps_unready)


def _endpoint(entry: Json) -> Endpoint:
    conditions, pod = entry["conditions"], entry["targetRef"]
    draining = conditions.get("serving", True) and conditions.get("terminating", False)
    return Endpoint(
        pod["uid"], pod["name"], entry.get("nodeName", ""), conditions.get("ready", True), draining
    )
