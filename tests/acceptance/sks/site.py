"""The user's cluster, as the vendor's own client sees it."""

import base64
import time
from dataclasses import dataclass
from pathlib import Path

from exoscale.api.v2 import Client

from acceptance.site import PATIENCE_SECONDS, Settings, Site
from lab.loop import Json, wait_until

INSTANCE_TYPE = ("standard", "small")
COST = (
    f"This run makes 8 {'.'.join(INSTANCE_TYPE)} machines in all, at most 4 at a time, and one network load"
    " balancer. It removes them when it ends, also after a failure."
)


@dataclass(kw_only=True)
class SksSettings(Settings):
    zone: str
    cluster_id: str
    security_groups: list[str]


class SksSite(Site):
    def __init__(self, settings: SksSettings, directory: Path) -> None:
        super().__init__(settings, directory, directory / "kubeconfig")
        self.settings = settings
        given = settings.environment
        url = given.get("EXOSCALE_API_ENDPOINT") or f"https://api-{settings.zone}.exoscale.com/v2"
        self.cloud = Client(given["EXOSCALE_API_KEY"], given["EXOSCALE_API_SECRET"], url=url)
        reply = self.cloud.generate_sks_cluster_kubeconfig(
            id=settings.cluster_id, user=self.name, groups=["system:masters"], ttl=6 * 3600
        )
        (directory / "kubeconfig").write_bytes(base64.b64decode(reply["kubeconfig"]))

    def pools(self) -> list[Json]:
        """Those of this run."""
        pools = self.cloud.get_sks_cluster(id=self.settings.cluster_id).get("nodepools", [])
        return [pool for pool in pools if pool["name"].startswith(self.name)]

    def ids_of(self, pool: Json) -> Json:
        return {"id": self.settings.cluster_id, "sks_nodepool_id": pool["id"]}

    def machines_of(self, pool: Json) -> set[str]:
        members = self.cloud.get_instance_pool(id=pool["instance-pool"]["id"]).get("instances", [])
        return {member["id"] for member in members}

    def finish(self, operation: Json) -> None:
        self.cloud.wait(operation["id"], max_wait_time=PATIENCE_SECONDS)

    def delete_pools(self) -> None:
        """A busy pool is refused, and so is one whose balancer is still on its way out."""
        refusal = ""

        def all_gone() -> bool:
            nonlocal refusal
            try:
                for pool in self.pools():
                    self.finish(self.cloud.delete_sks_nodepool(**self.ids_of(pool)))
            except Exception as error:
                refusal = str(error)
                time.sleep(2)
                return False
            return True

        wait_until(all_gone, lambda: f"the pools to go: {refusal}", PATIENCE_SECONDS)
