"""The stand-in's HTTP side: one port each for EKS, STS, Auto Scaling and EC2."""

import copy
import json
import time
from functools import partial
from http import HTTPStatus
from typing import Any
from xml.sax.saxutils import escape

from aiohttp import web
from botocore import xform_name
from moto.core.exceptions import ServiceException

from lab.cluster import Cluster
from lab.eks import spec
from lab.eks.groups import CLUSTER, SUBNETS, Groups
from lab.eks.identity import Key, Keys
from lab.eks.instance_types import instance_type
from lab.eks.spec import Refusal, Violation
from lab.faults import Faults
from lab.http_server import serve
from lab.loop import Json, Tasks, run

ACCOUNT = "111122223333"
OTHER_ACCOUNT = "444455556666"  # has an empty cluster of the same name
WEB_IDENTITY = "a-web-identity-of-the-lab"
_VARIABLES = {"eks": "EKS", "sts": "STS", "autoscaling": "AUTO_SCALING", "ec2": "EC2"}
_STATUSES = {"ResourceNotFoundException": 404, "ResourceInUseException": 409}


class Aws:
    def __init__(self, cluster: Cluster) -> None:
        self.tasks = Tasks()
        self.keys = Keys()
        self.key = self.keys.add(ACCOUNT)
        self._accounts = {id_: Groups(id_, cluster, self.tasks) for id_ in (ACCOUNT, OTHER_ACCOUNT)}
        self.groups = self._accounts[ACCOUNT]
        self.faults = Faults(lambda status, _: {"message": HTTPStatus(status).phrase})  # of EKS alone
        self.forbidden: set[str] = set()  # the operations that IAM denies
        self.violations: list[str] = []  # departures from botocore's service models
        self._replies: dict[str, Json] = {}  # by request token
        for service in _VARIABLES:
            spec.model(service)  # loading one on the lab's loop would stall the kubelets
        self._servers = {name: run(serve(partial(self._handle, name), self.tasks)) for name in _VARIABLES}
        cluster.faults.accepts_token = self._accepts_token

    def url(self, service: str) -> str:
        return self._servers[service][1]

    def endpoints(self) -> dict[str, str]:
        """Leads every call to loopback, and turns instance metadata off."""
        return {f"AWS_ENDPOINT_URL_{variable}": self.url(name) for name, variable in _VARIABLES.items()} | {
            "AWS_ENDPOINT_URL": self.url("eks"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url("eks"),
        }

    def environment(self, key: Key | None = None) -> dict[str, str]:
        key = key or self.key
        return self.endpoints() | {"AWS_ACCESS_KEY_ID": key.id, "AWS_SECRET_ACCESS_KEY": key.secret}

    def close(self) -> None:
        async def stop() -> None:
            for runner, _ in self._servers.values():
                await runner.cleanup()
            await self.tasks.cancel()

        run(stop())

    def _accepts_token(self, authorization: str) -> bool:
        key = self.keys.of_cluster_token(authorization, CLUSTER, self.url("sts"))
        return key is not None and key.account == ACCOUNT

    async def _handle(self, service: str, request: web.BaseRequest) -> web.StreamResponse:
        async def answer() -> web.StreamResponse:
            body = await request.read()
            try:
                if service == "eks":
                    return web.json_response(self._answer_rest(request, body))
                return _xml_response(self._answer_form(service, request, body))
            except ServiceException as error:
                return _refuse(service, Refusal(_STATUSES.get(error.code, 400), error.code, error.message))
            except Refusal as refusal:
                if isinstance(refusal, Violation):
                    self.violations.append(str(refusal))
                return _refuse(service, refusal)

        return await (self.faults.handle(request, answer) if service == "eks" else answer())

    def _authorize(self, service: str, name: str, request: web.BaseRequest, body: bytes) -> Key:
        key = self.keys.authenticate(service, request, body)
        if name in self.forbidden:
            raise Refusal(403, "AccessDeniedException", f"Not authorized to perform {service}:{name}")
        return key

    def _answer_rest(self, request: web.BaseRequest, body: bytes) -> Json:
        name, parameters = spec.read_rest(request.method, request.raw_path, body)
        key = self._authorize("eks", name, request, body)
        call = getattr(self._accounts[key.account], xform_name(name), None)
        if call is None:
            raise Violation(f"the stand-in lacks {name}")
        token = json.dumps(parameters) if "clientRequestToken" in parameters else ""
        if token in self._replies:
            return self._replies[token]
        reply: Json = call(**{xform_name(field): value for field, value in parameters.items()})
        if token:
            self._replies[token] = copy.deepcopy(reply)
        self.violations += spec.reply_problems(name, reply)
        return reply

    def _answer_form(self, service: str, request: web.BaseRequest, body: bytes) -> Json:
        name, given = spec.read_form(service, body)
        if name == "AssumeRoleWithWebIdentity":
            if given["WebIdentityToken"] != WEB_IDENTITY:
                raise Refusal(400, "InvalidIdentityToken", "The web identity is not trusted")
            result = self._session(given["RoleArn"])
        else:
            result = self._result(name, given, self._authorize(service, name, request, body))
        return {f"{name}Response": result if service == "ec2" else {f"{name}Result": result}}

    def _result(self, name: str, given: Json, key: Key) -> Json:
        match name:
            case "GetCallerIdentity":
                return {"Account": key.account, "Arn": f"arn:aws:iam::{key.account}:user/lab"}
            case "AssumeRole":
                return self._session(given["RoleArn"])
            case "DescribeAutoScalingGroups":
                return {"AutoScalingGroups": {"member": self._scaling_groups(key, given)}}
            case "DescribeInstanceTypes":
                types = [instance_type(type_).view() for type_ in given["InstanceTypes"]]
                return {"instanceTypeSet": {"item": types}}
            case "DescribeSubnets":
                return {"subnetSet": {"item": [_subnet(id_) for id_ in given["SubnetIds"]]}}
        raise Violation(f"the stand-in lacks {name}")

    def _session(self, role: str) -> Json:
        key = self.keys.start_session(role)
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(key.expires))
        secrets = {"SecretAccessKey": key.secret, "SessionToken": key.token}
        return {"Credentials": {"AccessKeyId": key.id, **secrets, "Expiration": expiry}}

    def _scaling_groups(self, key: Key, given: Json) -> list[Json]:
        return [
            {
                "AutoScalingGroupName": group.scaling_group,
                "DesiredCapacity": group.capacity,
                "TargetGroupARNs": {"member": group.target_groups},
                "Instances": {
                    "member": [{"InstanceId": m.id, "LifecycleState": "InService"} for m in group.machines]
                },
            }
            for group in self._accounts[key.account].all
            if group.scaling_group in given["AutoScalingGroupNames"]
        ]


def _subnet(id_: str) -> Json:
    if id_ not in SUBNETS:
        raise Refusal(400, "InvalidSubnetID.NotFound", f"No such subnet: {id_}")
    return {"subnetId": id_, "availabilityZone": SUBNETS[id_]}


def _xml(value: Any) -> str:
    """A list repeats its key."""
    if not isinstance(value, dict):
        return escape(str(value))
    lists = {key: item if isinstance(item, list) else [item] for key, item in value.items()}
    return "".join(f"<{key}>{_xml(item)}</{key}>" for key, items in lists.items() for item in items)


def _xml_response(document: Json, status: int = 200) -> web.Response:
    return web.Response(text=_xml(document), status=status, content_type="text/xml")


def _refuse(service: str, refusal: Refusal) -> web.Response:
    if service == "eks":
        headers = {"x-amzn-ErrorType": refusal.code}
        return web.json_response({"message": str(refusal)}, status=refusal.status, headers=headers)
    error = {"Error": {"Code": refusal.code, "Message": str(refusal)}}
    document = {"Response": {"Errors": error}} if service == "ec2" else {"ErrorResponse": error}
    return _xml_response(document, refusal.status)
