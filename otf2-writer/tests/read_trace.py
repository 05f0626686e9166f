"""Prints the events of an OTF2 archive as a JSON list, as Python's `otf2` reads them."""

import json
import sys

import otf2


def describe(location, event):
    attributes = event.attributes or {}
    described = {
        "kind": type(event).__name__,
        "time": event.time,
        "location": location.name,
        "attributes": {attribute.name: value for attribute, value in attributes.items()},
    }
    if hasattr(event, "region"):
        described["region"] = event.region.name
    if hasattr(event, "bytes"):
        described["bytes"] = event.bytes
        described["remote"] = event.win.comm.location(event.remote).name
    if isinstance(event, otf2.events.Metric) and len(event.values) > 1:
        described["values"] = [str(value) for value in event.values]
        described["scope"] = getattr(getattr(event.metric, "scope", None), "class_name", None)
    elif isinstance(event, otf2.events.Metric):
        described["bytes"] = event.value
        described["scope"] = event.metric.scope.name
    return described


with otf2.reader.open(sys.argv[1]) as trace:
    json.dump([describe(*event) for event in trace.events], sys.stdout)
