"""The ways in which scripts ask for CUDA. Run by torchrun."""

import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn
from torch.cuda import synchronize
from torch.utils.data import DataLoader

assert torch.cuda.is_available()
assert torch.cuda.device_count() == 1
rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
torch.cuda.manual_seed_all(0)
torch.backends.cudnn.benchmark = True
torch.distributed.init_process_group("nccl", device_id=torch.device("cuda", rank))
print(torch.cuda.get_device_name(0), torch.cuda.get_device_properties(0).total_memory, torch.cuda.current_device())

model = nn.parallel.DistributedDataParallel(nn.Linear(4, 2).to(rank), device_ids=[rank])
optimizer = torch.optim.Adam(model.parameters(), fused=True)
scaler = torch.amp.GradScaler("cuda")
start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
start.record()
for batch in DataLoader(torch.randn(8, 4), batch_size=4, pin_memory=True, num_workers=1):
    with torch.autocast("cuda"), torch.cuda.stream(torch.cuda.Stream()), torch.cuda.nvtx.range("step"):
        loss = torch.compile(model)(batch.pin_memory().to(device=f"cuda:{rank}", non_blocking=True)).sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
end.record()
synchronize()
torch.cuda.current_stream().synchronize()
torch.cuda.empty_cache()
assert start.elapsed_time(end) > 0
assert torch.cuda.max_memory_allocated() == 0

saved = io.BytesIO()
torch.save(model.state_dict(), saved)
model.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), map_location="cuda:0"))

assert pickle.loads(pickle.dumps(torch)) is torch
generator = torch.Generator(device="cuda").manual_seed(1)
assert isinstance(generator, torch.Generator)
with ThreadPoolExecutor(1) as pool, torch.cuda.device(0), torch.device("cuda"):
    made = [
        torch.rand(2, device="cuda", generator=generator),
        torch.empty(2, pin_memory=True),
        torch.cuda.FloatTensor([1, 2]),
        torch.ones(2).type("torch.cuda.FloatTensor"),
        torch.as_tensor([1.0, 2.0], device=torch.device(0)),
        nn.DataParallel(nn.Linear(2, 2).cuda().to("cuda", torch.float32))(torch.ones(2)),
        pool.submit(lambda: torch.ones(2).cuda()).result(),
    ]
torch.set_default_device("cuda")
assert torch.stack([*made, torch.ones(2)]).device == torch.device("cuda")
torch.distributed.destroy_process_group()
print("all idioms ran")
