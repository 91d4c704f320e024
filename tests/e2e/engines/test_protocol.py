"""Our subset of Pulumi's protocol, our schema, and the plugin as a process."""

import importlib
import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from lab.paths import ROOT, tool
from lab.plugin import Plugin
from lab.pulumi import sealed_environment

# Loaded by name, since these generated modules have no usable types.
descriptor_pb2 = importlib.import_module("google.protobuf.descriptor_pb2")
descriptor_pool = importlib.import_module("google.protobuf.descriptor_pool")
provider_pb2 = importlib.import_module("pulumi.runtime.proto.provider_pb2")
importlib.import_module("pulumi.runtime.proto.engine_pb2")
importlib.import_module("google.rpc.status_pb2")

THEIRS = descriptor_pool.Default()
RENAMED = {"pulumirpc.RpcStatus": "google.rpc.Status"}


@pytest.fixture(scope="module")
def ours(tmp_path_factory: pytest.TempPathFactory) -> Any:
    compiled = tmp_path_factory.mktemp("proto") / "pulumi.pb"
    command = ["protoc", "--include_imports", f"--descriptor_set_out={compiled}", "pulumi.proto"]
    subprocess.run(command, cwd=ROOT / "schema", check=True)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file:
        pool.Add(file)
    return pool.FindFileByName("pulumi.proto")


def whole_schema():
    return subprocess.check_output([sys.executable, ROOT / "scripts" / "schema.py"], text=True)


def fields(message: Any) -> set[tuple[Any, ...]]:
    def type_of(field: Any) -> Any:
        named = field.message_type or field.enum_type
        return named.full_name if named else field.type

    return {(field.name, field.number, field.is_repeated, type_of(field)) for field in message.fields}


def values(enum: Any) -> set[tuple[str, int]]:
    return {(value.name, value.number) for value in enum.values}


def methods(service: Any) -> set[tuple[Any, ...]]:
    return {
        (m.name, m.input_type.full_name, m.output_type.full_name, m.client_streaming, m.server_streaming)
        for m in service.methods
    }


def test_our_messages_are_subsets_of_pulumis(ours: Any) -> None:
    messages = list(ours.message_types_by_name.values())
    messages += [nested for message in messages for nested in message.nested_types]
    assert len(messages) > 20
    for message in messages:
        theirs = THEIRS.FindMessageTypeByName(RENAMED.get(message.full_name, message.full_name))
        assert fields(message) <= fields(theirs), message.full_name
    for enum in [*ours.enum_types_by_name.values(), *(e for m in messages for e in m.enum_types)]:
        assert values(enum) <= values(THEIRS.FindEnumTypeByName(enum.full_name)), enum.full_name


@pytest.mark.parametrize("name", ["ResourceProvider", "Engine"])
def test_our_services_are_subsets_of_pulumis(ours: Any, name: str) -> None:
    assert methods(ours.services_by_name[name]) <= methods(THEIRS.FindServiceByName(f"pulumirpc.{name}"))


def check_schema(schema: Path, home: Path) -> None:
    command = [str(tool("pulumi")), "schema", "check", str(schema)]
    run = subprocess.run(command, env=sealed_environment(home), capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_schema_passes_pulumis_check(tmp_path: Path) -> None:
    whole = tmp_path / "whole.json"
    whole.write_text(whole_schema())
    check_schema(whole, tmp_path)


@pytest.fixture
def plugin() -> Iterator[Plugin]:
    with closing(Plugin()) as plugin:
        yield plugin


def test_the_plugin_serves_the_schema_with_its_version(plugin: Plugin, tmp_path: Path) -> None:
    served = provider_pb2.GetSchemaResponse.FromString(plugin.call("GetSchema")).schema
    (tmp_path / "served.json").write_text(served)
    check_schema(tmp_path / "served.json", tmp_path)
    schema = json.loads(served)
    assert schema.pop("version").encode() in plugin.call("GetPluginInfo")
    assert schema == json.loads(whole_schema())


def test_the_plugin_outlives_cancel_and_sigpipe_but_not_its_stdin(plugin: Plugin) -> None:
    plugin.call("Cancel")
    plugin.process.send_signal(signal.SIGPIPE)
    with pytest.raises(subprocess.TimeoutExpired):
        plugin.process.wait(0.3)
    assert plugin.process.stdin
    plugin.process.stdin.close()
    assert plugin.process.wait(10) == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_plugin_cleanly(plugin: Plugin, stop: signal.Signals) -> None:
    plugin.process.send_signal(stop)
    assert plugin.process.wait(10) == 0


def test_the_reference_page_is_made_from_the_present_schema() -> None:
    page = subprocess.check_output([sys.executable, ROOT / "scripts" / "reference.py"], text=True)
    assert page == (ROOT / "docs" / "reference.md").read_text(), "run `make reference`"
