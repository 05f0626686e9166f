"""Prints the MPI records of an OTF2 archive as JSON. Ranks are the ids of location groups."""

import json
import sys

import otf2


def rank_at(communicator, index, location):
    group = communicator.group
    return group.members[index].group._ref if group.members else location.group._ref


def describe(location, event):
    record = {"kind": type(event).__name__, "rank": location.group._ref, "time": event.time}
    for key, name in [
        ("tag", "msg_tag"),
        ("bytes", "msg_length"),
        ("request", "request_id"),
        ("sent", "size_sent"),
        ("received", "size_received"),
    ]:
        record[key] = getattr(event, name, None)
    if communicator := getattr(event, "communicator", None):
        record["communicator"] = communicator._ref
        record["operation"] = str(getattr(event, "collective_op", "")).split(".")[-1]
        for name in ["receiver", "sender", "root"]:
            if getattr(event, name, 2**32) < 2**31:
                record["peer"] = rank_at(communicator, getattr(event, name), location)
    return record


with otf2.reader.open(sys.argv[1]) as trace:
    prefixes = ("Mpi", "NonBlocking")
    events = [it for it in trace.events if type(it[1]).__name__.startswith(prefixes)]
    json.dump([describe(*it) for it in events], sys.stdout)
