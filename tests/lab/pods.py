"""The pod half of the simulated kubelets: each pod is timed by its own spec."""

import asyncio
import ipaddress
import itertools
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatch

from lab.kube import STRATEGIC, ApiError, Client, Informer, is_ready, path_of
from lab.loop import Json, Tasks, on_loop, timestamp
from lab.machine import Machine, PodFault
from lab.nodes import Nodes

_RESTART_SECONDS = 1
_STATUS_SYNC_SECONDS = 10
_QUICKEST_DELETION_SECONDS = 0.5  # a real kubelet has a sandbox to tear down first


def workload_of(pod: Json) -> str:
    """`name` in the default namespace, else `namespace/name`. A detached pod still counts for its own."""
    meta = pod["metadata"]
    owners = meta.get("ownerReferences", [])
    name: str = meta["name"]
    if owners:
        owner = next((o for o in owners if o.get("controller")), owners[0])
        name = owner["name"]
        if owner["kind"] == "ReplicaSet":
            name = name.removesuffix("-" + meta.get("labels", {}).get("pod-template-hash", ""))
    name = meta.get("labels", {}).get("app", name)
    return name if meta["namespace"] == "default" else f"{meta['namespace']}/{name}"


@dataclass
class PodRun:
    pod: Json
    workload: str
    machine: Machine
    address: str
    start_time: str = field(default_factory=timestamp)
    began_at: float = field(default_factory=time.monotonic)
    ready_at: float | None = None
    stopped_at: float | None = None  # after a graceful stop
    listening: bool = False
    terminating: bool = False
    restarts: int = 0
    last_exit: Json | None = None
    reported: Json | None = None  # the status as the kubelet has it
    task: asyncio.Task[None] | None = None

    @property
    def path(self) -> str:
        return path_of("Pod", self.pod["metadata"]["name"], self.pod["metadata"]["namespace"])


class Pods:
    def __init__(self, client: Client, informer: Informer, nodes: Nodes, tasks: Tasks) -> None:
        self.history: list[PodRun] = []  # every pod that a kubelet took on, in order
        self._runs: dict[str, PodRun] = {}
        self._addresses = (str(ipaddress.ip_address("10.244.0.1") + n) for n in itertools.count())
        self._client = client
        self._nodes = nodes
        self._tasks = tasks
        informer.listeners.append(self._on_pod)
        tasks.spawn(self._sync_statuses())

    @on_loop
    def starts(self, since: int = 0) -> Counter[str]:
        """Pods started per workload, from that index of `history` on."""
        return Counter(run.workload for run in self.history[since:])

    def answers(self, uid: str) -> bool:
        run = self._runs.get(uid)
        return run is not None and run.listening and run.machine.alive

    @on_loop
    def set_ready(self, name: str, ready: bool) -> None:
        """Makes a running pod fail its readiness probe and its requests, or recover."""
        (run,) = (run for run in self._runs.values() if run.pod["metadata"]["name"] == name)
        run.listening = ready
        self._switch(run, self._tasks.spawn(self._report(run, "Running", _running(), ready)))

    @on_loop
    def crash(self, name: str) -> None:
        """Makes a running pod's container exit once. The kubelet starts it again."""
        (run,) = (run for run in self._runs.values() if run.pod["metadata"]["name"] == name)

        async def crash_and_live() -> None:
            await self._restart(run, "Error")
            await self._live(run)

        self._switch(run, self._tasks.spawn(crash_and_live()))

    @on_loop
    def complete(self, workload: str) -> None:
        """Lets a workload's running pods end with success."""
        for run in self._runs.values():
            if run.workload == workload and not run.terminating:
                run.listening, run.stopped_at = False, time.monotonic()
                self._switch(run, self._tasks.spawn(self._report(run, "Succeeded", _exited(0, "Completed"))))

    def _on_pod(self, pod: Json, gone: bool) -> None:
        uid = pod["metadata"]["uid"]
        run = self._runs.get(uid)
        if gone:
            if run:
                self._switch(self._runs.pop(uid), None)
            return
        if run is None:
            machine = self._nodes.machines.get(pod["spec"].get("nodeName", ""))
            if machine is None or not machine.alive or not self._nodes.simulated:
                return
            address = machine.address if pod["spec"].get("hostNetwork") else next(self._addresses)
            run = self._runs[uid] = PodRun(pod, workload_of(pod), machine, address)
            if "deletionTimestamp" not in pod["metadata"]:
                self.history.append(run)
                run.task = self._tasks.spawn(self._live(run))
        gates_changed = _gates_open(pod) != _gates_open(run.pod)
        run.pod = pod
        if gates_changed and run.listening:
            self._tasks.spawn(self._report(run, "Running", _running(), ready=True))
        elif pod["spec"].get("readinessGates") and _was_withdrawn(run):
            self._tasks.spawn(self._write_status(run))
        if "deletionTimestamp" in pod["metadata"] and not run.terminating:
            run.terminating = True
            self._switch(run, self._tasks.spawn(self._terminate(run)))

    async def _sync_statuses(self) -> None:
        """A kubelet writes back a Ready condition that someone else has changed."""
        while True:
            await asyncio.sleep(_STATUS_SYNC_SECONDS)
            for run in self._runs.values():
                if run.machine.alive and _was_withdrawn(run):
                    self._tasks.spawn(self._write_status(run))

    @staticmethod
    def _switch(run: PodRun, task: asyncio.Task[None] | None) -> None:
        if run.task:
            run.task.cancel()
        run.task = task

    async def _live(self, run: PodRun) -> None:
        spec = run.pod["spec"]
        faults = run.machine.behaviour.pod_faults
        fault = next((f for f in faults if fnmatch(run.workload, f.workload)), PodFault())
        if fault.stuck:
            await self._report(run, "Pending", {"waiting": {"reason": fault.stuck}})
            # Taking the fault off the machine lets the pod start.
            while fault in run.machine.behaviour.pod_faults:
                await asyncio.sleep(0.2)
        probes = (c.get("readinessProbe", {}).get("initialDelaySeconds", 0) for c in spec["containers"])
        delay = max(probes) + fault.extra_delay
        while True:
            state = _running()
            if delay:
                await asyncio.gather(self._report(run, "Running", state), asyncio.sleep(delay))
            run.listening, run.ready_at = True, run.ready_at or time.monotonic()
            await self._report(run, "Running", state, ready=True)
            if fault.crash_after is None:
                break
            await asyncio.sleep(fault.crash_after)
            run.listening = False
            if spec["restartPolicy"] == "Never":
                await self._report(run, "Failed", _exited(137, fault.crash_reason))
                return
            await self._restart(run, fault.crash_reason)
        duration = _sleep_seconds(spec["containers"][0].get("command", []))
        if duration is not None and spec["restartPolicy"] != "Always":
            await asyncio.sleep(duration)
            run.listening = False
            await self._report(run, "Succeeded", _exited(0, "Completed"))

    async def _restart(self, run: PodRun, reason: str) -> None:
        run.listening, run.last_exit = False, _exited(137, reason)
        await self._report(run, "Running", {"waiting": {"reason": "CrashLoopBackOff"}})
        await asyncio.sleep(_RESTART_SECONDS)
        run.restarts += 1

    async def _terminate(self, run: PodRun) -> None:
        meta, spec = run.pod["metadata"], run.pod["spec"]
        deletable_at = time.monotonic() + _QUICKEST_DELETION_SECONDS
        if run.pod["status"].get("phase") not in ("Succeeded", "Failed"):
            if run.pod["status"].get("phase") == "Running":
                pre_stop = max(_pre_stop_seconds(container) for container in spec["containers"])
                await asyncio.sleep(min(pre_stop, meta.get("deletionGracePeriodSeconds", 0)))
            run.listening, run.stopped_at = False, time.monotonic()
            if spec["restartPolicy"] != "Always":
                await self._report(run, "Failed", _exited(143, "Error"))
        await asyncio.sleep(deletable_at - time.monotonic())
        if run.machine.alive:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
            await self._client.call("DELETE", run.path, options, tolerate=(404, 409))

    async def _report(self, run: PodRun, phase: str, state: Json, ready: bool = False) -> None:
        if not run.machine.alive:
            return
        known = {condition["type"] for condition in run.pod["status"].get("conditions", [])}
        wanted = {"Initialized": True, "ContainersReady": ready, "Ready": ready and _gates_open(run.pod)}
        containers = [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": ready,
                "started": "running" in state,
                "restartCount": run.restarts,
                "state": {"running": None, "waiting": None, "terminated": None} | state,
                "lastState": run.last_exit or {},
            }
            for container in run.pod["spec"]["containers"]
        ]
        # Its write replaces whatever reason another has given.
        rest = {"lastTransitionTime": timestamp(), "reason": None, "message": None}
        run.reported = {
            "phase": phase,
            "hostIP": run.machine.address,
            "podIP": run.address,
            "podIPs": [{"ip": run.address}],
            "startTime": run.start_time,
            "containerStatuses": containers,
            "conditions": [
                {"type": kind, "status": str(holds), **rest}
                for kind, holds in wanted.items()
                if kind != "Initialized" or kind not in known
            ],
        }
        await self._write_status(run)

    async def _write_status(self, run: PodRun) -> None:
        # The uid keeps a late write off a StatefulSet's next pod of the same name.
        body = {"metadata": {"uid": run.pod["metadata"]["uid"]}, "status": run.reported}
        try:
            await self._client.call("PATCH", run.path + "/status", body, STRATEGIC, (404, 409))
        except ApiError as error:
            # The second is a write that the pod's last status has overtaken.
            if "metadata.uid" not in str(error) and "non-terminated state" not in str(error):
                raise


def _was_withdrawn(run: PodRun) -> bool:
    return run.reported is not None and is_ready({"status": run.reported}) and not is_ready(run.pod)


def _gates_open(pod: Json) -> bool:
    holding = {c["type"] for c in pod["status"].get("conditions", []) if c["status"] == "True"}
    return all(gate["conditionType"] in holding for gate in pod["spec"].get("readinessGates", []))


def _running() -> Json:
    return {"running": {"startedAt": timestamp()}}


def _exited(code: int, reason: str) -> Json:
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": timestamp()}}


def _sleep_seconds(command: list[str]) -> float | None:
    match = re.search(r"\bsleep (\d+(\.\d+)?)", " ".join(command))
    return float(match[1]) if match else None


def _pre_stop_seconds(container: Json) -> float:
    hook = container.get("lifecycle", {}).get("preStop", {})
    if "sleep" in hook:
        return float(hook["sleep"]["seconds"])
    if container["image"].endswith(":distroless"):  # it has no such command, so the hook fails at once
        return 0
    return _sleep_seconds(hook.get("exec", {}).get("command", [])) or 0
