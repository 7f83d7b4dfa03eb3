import torch
import triton
import triton.language as tl


@triton.jit
def write_far_away(numbers):
    tl.store(numbers + (1 << 40), 1.0)


write_far_away[(1,)](torch.zeros(1, device="cuda"))
torch.cuda.synchronize()
