"""The Pulumi plugin as a process, with no engine."""

import importlib
import subprocess

from lab.paths import product_dir

grpc = importlib.import_module("grpc")  # by name, since it has no usable types


class Plugin:
    def __init__(self) -> None:
        binary = product_dir() / "pulumi-resource-safenodepool"
        self.process = subprocess.Popen([binary], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout
        address = f"127.0.0.1:{int(self.process.stdout.readline())}"
        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])

    def call(self, method: str) -> bytes:
        return bytes(self.channel.unary_unary(f"/pulumirpc.ResourceProvider/{method}")(b"", timeout=30))

    def close(self) -> None:
        with self.process, self.channel:
            self.process.kill()
