"""Checks that the second profile of each pair has all of the first. Prints how many values."""

import sys
import tarfile

import numpy
from pycubexr import CubexParser
from pycubexr.utils.exceptions import MissingMetricError


def files(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def compare_files(before, after):
    for name, content in before.items():
        if name in ("anchor.xml", "remapping.spec"):
            words = iter(after[name].split())
            assert all(word in words for word in content.split()), name
        else:
            assert name.endswith((".data", ".index")) or after[name] == content, name


def compare_values(before, after):
    nodes = {node.id: node for node in after.all_cnodes()}
    columns, count = len(before.get_locations()), 0
    for metric in before.all_metrics():
        try:
            old = before.get_metric_values(metric)
        except MissingMetricError:
            continue
        new = after.get_metric_values(after.get_metric_by_name(metric.name))
        for node in before.all_cnodes():
            if node.id in old.cnode_indices:
                row = new.cnode_values(nodes[node.id]).astype(float)[:columns]
                assert numpy.array_equal(old.cnode_values(node).astype(float), row), metric.name
                count += columns
    return count


for first, second in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    compare_files(files(first), files(second))
    with CubexParser(first) as before, CubexParser(second) as after:
        print(compare_values(before, after))
