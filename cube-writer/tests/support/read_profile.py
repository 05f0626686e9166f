"""Prints the cells of a Cube profile that have a time as a JSON list, as pycubexr reads them."""

import json
import sys

from pycubexr import CubexParser
from pycubexr.utils.exceptions import MissingMetricError


def path(node):
    return [*(path(node.parent) if node.parent else []), node.region.name]


def matrices(profile):
    for metric in profile.get_metrics():
        try:
            yield metric.name, profile.get_metric_values(metric)
        except MissingMetricError:
            pass


def cells(profile):
    metrics = dict(matrices(profile))
    groups = profile._anchor_result.system_tree_nodes[0].all_location_groups()
    columns = [(group, location) for group in groups for location in group.all_locations()]
    for node in profile.all_cnodes():
        rows = {name: matrix.cnode_values(node).astype(float) for name, matrix in metrics.items()}
        for group, location in columns:
            values = {name: row[location.id] for name, row in rows.items()}
            if values["time"] > 0:
                yield {
                    "path": path(node),
                    "parameters": node.parameters,
                    "group": group.name,
                    "location": location.name,
                    "values": values,
                }


with CubexParser(sys.argv[1]) as profile:
    json.dump(list(cells(profile)), sys.stdout)
