"""A PyTorch loop with NVTX ranges, of which steps 2 to 4 lie between the profiler's start and stop."""

import torch

values = torch.ones(1000, device="cuda")
for step in range(8):
    if step == 2:
        torch.cuda.profiler.start()
    if step == 5:
        torch.cuda.profiler.stop()
    with torch.cuda.nvtx.range("step"):
        with torch.cuda.nvtx.range("scale"):
            values.mul_(2)
        with torch.cuda.nvtx.range("shift"):
            values.add_(1).sin_()
torch.cuda.synchronize()
