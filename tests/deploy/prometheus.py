"""A real Prometheus, on the configuration that Compose gives it."""

import json
import math
import time

import httpx
import yaml

from tests.deploy.loopback import DEPLOY, ROOT
from tests.servers import Server, eventually, free_port, program

SCRAPE_SECONDS = 2


class Prometheus(Server):
    """It scrapes faster than Compose's, and is told the `ports` of each service, as there is no DNS."""

    def __init__(self, folder, ports, token_file):
        config = yaml.safe_load((DEPLOY / "compose/prometheus.yml").read_text())
        config["global"] = dict.fromkeys(config["global"], f"{SCRAPE_SECONDS}s")
        config["rule_files"] = [str(ROOT / "dashboards" / name) for name in config["rule_files"]]
        for job in config["scrape_configs"]:
            [found] = job.pop("dns_sd_configs")
            own = ports[f"{found['names'][0]}:{found['port']}"]
            job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in own]}]
            if "authorization" in job:
                job["authorization"]["credentials_file"] = str(token_file)
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command = [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{self.port}"]
        super().__init__(command, folder / "log", cwd=folder)

    def ready(self):
        return super().ready() and self._get("/-/ready").is_success

    def api(self, path, **params):
        return self._get(f"/api/v1/{path}", **params).raise_for_status().json()["data"]

    def values(self, query, at=None):
        """The numbers that a panel's query gives, now or at an earlier time."""
        query = query.replace("$__rate_interval", "10m")
        found = self.api("query", query=query, time=at or time.time())["result"]
        return [value for series in found if math.isfinite(value := float(series["value"][1]))]

    def catch_up(self, targets):
        """A time from now on at which that many targets had all been scraped afresh, and well."""
        query = f"count(up == 1 and timestamp(up) > {time.time()})"

        def settled():
            at = time.time() - SCRAPE_SECONDS  # a later scrape may be under way, and yet fail
            return self.values(query, at) == [targets] and at

        return eventually(settled, seconds=300, every=0.5)

    def _get(self, path, **params):
        return httpx.get(self.url + path, params=params, timeout=60, trust_env=False)


def panel_queries():
    """Each query of each dashboard, by its dashboard, panel and legend."""
    return {
        (path.stem, panel["title"], target["legendFormat"]): target["expr"]
        for path in (ROOT / "dashboards/grafana").glob("*.json")
        for panel in json.loads(path.read_text())["panels"]
        for target in panel.get("targets", [])
    }
