"""A plain PyTorch training loop.

Usage: train.py [late] [profiled | profiled-cuda]

The last two run it under PyTorch's own profiler, which with `late` finds CUDA in use already.
"""

import collections
import contextlib
import sys
import time

import torch
from torch import nn

WARM_UP, STEPS = 20, 200


def train() -> None:
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = nn.Sequential(nn.TransformerEncoder(layer, 2), nn.Linear(256, 10)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    inputs, labels = torch.randn(16, 64, 256), torch.randint(10, (16 * 64,))
    start = 0.0
    for step in range(WARM_UP + STEPS):
        if step == WARM_UP:
            torch.cuda.synchronize()
            start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs.cuda()).flatten(0, 1), labels.cuda())
        loss.backward()
        optimizer.step()
    torch.cuda.synchronize()
    print("microseconds", (time.perf_counter() - start) / STEPS * 1e6)


def main() -> None:
    activities = {
        "profiled": [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA],
        "profiled-cuda": [torch.profiler.ProfilerActivity.CUDA],
    }.get(sys.argv[-1])
    if "late" in sys.argv:
        torch.ones(1000, device="cuda").sum().item()
    with contextlib.ExitStack() as stack:
        if activities:
            profiler = stack.enter_context(torch.profiler.profile(activities=activities))
        train()
    if activities:
        events = profiler.profiler.kineto_results.events()
        on_device = (e for e in events if e.device_type() == torch.autograd.DeviceType.CUDA)
        names = (e.name().split()[0] for e in on_device if not e.is_user_annotation())
        counts = collections.Counter(n if n in ("Memcpy", "Memset") else "kernels" for n in names)
        for kind, count in counts.items():
            print(kind, count)


if __name__ == "__main__":
    main()
