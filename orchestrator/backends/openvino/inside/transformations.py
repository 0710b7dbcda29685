"""Picks, among the transformations files that this mo ships, the one for a detector."""

import glob
import importlib.util
import json
import os
import re
import shutil
from typing import List

import exchange

settings = exchange.settings()
nodes = set(settings["nodes"])
package = importlib.util.find_spec("mo" if settings["year"] < 2022 else "openvino.tools.mo")
assert package and package.submodule_search_locations
pattern = os.path.join(package.submodule_search_locations[0], "**", "front", "tf", "*.json")
shipped = {os.path.basename(path): path for path in glob.glob(pattern, recursive=True)}


def fits(name: str) -> bool:
    """Each file lists the nodes that it starts from."""
    with open(shipped[name]) as file:
        steps = json.load(file)
    for step in steps:
        if step["match_kind"] == "points" and not nodes.issuperset(step["instances"]["start_points"]):
            return False
        starts = step.get("custom_attributes", {}).get("start_nodes")
        if starts and nodes.isdisjoint(starts):
            return False
    return True


def age(name: str) -> List[float]:
    """Newest first, since a newer export often has the nodes of an older one as well."""
    version = re.search(r"api_v(\d+)\.(\d+)", name)
    return [-int(version.group(1)), -int(version.group(2))] if version else [0, -len(name)]


fitting = sorted(
    (
        name
        for name in shipped
        if name.startswith(settings["family"]) and "_support" in name and "toolbox" not in name and fits(name)
    ),
    key=age,
)
chosen = settings["name"] or next(iter(fitting), None)
if chosen in shipped:
    shutil.copyfile(shipped[chosen], "transformations.json")
    later = fitting[fitting.index(chosen) + 1 :] if chosen in fitting else fitting
    print(f"Using {chosen}.")
    if later:
        print(f"The next transformations file that fits the graph is {later[0]}")
exchange.reply({"chosen": chosen, "shipped": sorted(shipped)})
