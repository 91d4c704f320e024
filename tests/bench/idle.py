"""What it costs when there is nothing to do."""

import time
from contextlib import closing

from bench.figures import SECONDS, Figures
from bench.methods import Subject, fresh_lab
from lab import workloads
from lab.plugin import Plugin
from lab.pulumi import changes

_FIRST_ANSWER = "the plugin's first answer"
_PREVIEW = "pulumi preview"


def idle(runs: int) -> Figures:
    figures = Figures("A preview with nothing to change")
    with fresh_lab() as lab:
        subject = Subject(lab, 2, workloads.small())
        for _ in range(runs):
            before, start = len(subject.cluster.plane.audited_requests()), time.monotonic()
            assert not changes(subject.stack.preview())
            seconds, requests = time.monotonic() - start, subject.cluster.plane.audited_requests()[before:]
            lists = sum(request.get("objectRef", {}).get("resource") == "pods" for request in requests)
            figures.add(_PREVIEW, {SECONDS: seconds, "API requests": len(requests), "pod lists": lists})
    for _ in range(runs):
        start = time.monotonic()
        with closing(Plugin()) as plugin:
            assert plugin.call("GetPluginInfo")
            figures.add(_FIRST_ANSWER, {SECONDS: time.monotonic() - start})
    figures.hold("pod lists", figures.worst(_PREVIEW, "pod lists"), 0)
    figures.hold("milliseconds from start to answer", figures.median(_FIRST_ANSWER) * 1000, 50)
    return figures
