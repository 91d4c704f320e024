"""A few of EC2's instance types, with the figures that AWS publishes for them."""

from dataclasses import dataclass

from lab.eks.identity import REGION
from lab.eks.spec import Refusal
from lab.loop import Json


@dataclass(frozen=True)
class InstanceType:
    name: str
    cpus: int
    gib: int
    interfaces: int
    addresses: int  # of each interface
    max_pods: int  # from the VPC CNI's table
    arm: bool = False
    gpus: int = 0

    def view(self) -> Json:
        network = {"maximumNetworkInterfaces": self.interfaces, "ipv4AddressesPerInterface": self.addresses}
        gpus = {"gpus": {"item": [{"manufacturer": "NVIDIA", "count": self.gpus}]}}
        return {
            "instanceType": self.name,
            "vCpuInfo": {"defaultVCpus": self.cpus},
            "memoryInfo": {"sizeInMiB": self.gib * 1024},
            "processorInfo": {"supportedArchitectures": {"item": ["arm64" if self.arm else "x86_64"]}},
            "networkInfo": network,
        } | ({"gpuInfo": gpus} if self.gpus else {})


_ALL = (
    InstanceType("t3.small", 2, 2, 3, 4, max_pods=11),
    InstanceType("t3.medium", 2, 4, 3, 6, max_pods=17),
    InstanceType("m6i.large", 2, 8, 3, 10, max_pods=29),
    InstanceType("m6i.xlarge", 4, 16, 4, 15, max_pods=58),
    InstanceType("m6i.2xlarge", 8, 32, 4, 15, max_pods=58),
    InstanceType("m7g.large", 2, 8, 3, 10, max_pods=29, arm=True),
    InstanceType("g5.xlarge", 4, 16, 4, 15, max_pods=58, gpus=1),
)


def instance_type(name: str) -> InstanceType:
    for type_ in _ALL:
        if type_.name == name:
            return type_
    raise Refusal(400, "InvalidInstanceType", f"No such instance type in {REGION}: {name}")
