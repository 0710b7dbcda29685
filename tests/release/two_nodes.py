"""Runs a Ray cluster of two nodes on this machine. The second claims a GPU. Each has its own CONVERT_HOME."""

import json
import os
import signal
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

port, client_port = map(int, sys.argv[1:])
head = {"gcs_server_port": port, "ray_client_server_port": client_port, "include_dashboard": False}
cluster, raylets = Cluster(), {}
for name, settings in (("head", head | {"no_monitor": True}), ("second", {"num_gpus": 1})):
    os.environ["CONVERT_HOME"] = str(Path(name).absolute())
    node = cluster.add_node(node_ip_address="127.0.0.1", include_log_monitor=False, **settings)
    raylets[name] = node.all_processes["raylet"][0].process.pid
signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Ray's workers take a killed but unreaped node for alive
Path("raylets").write_text(json.dumps(raylets))
signal.pause()
