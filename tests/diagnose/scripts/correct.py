"""Training that is right, on the device named in its argument."""

import sys

import torch
from torch import nn

device = torch.device(sys.argv[1])
torch.manual_seed(0)
model = nn.Sequential(nn.Embedding(20, 8), nn.Dropout(0.1), nn.Linear(8, 5)).to(device)
optimizer = torch.optim.AdamW(model.parameters())
ids = torch.randint(20, (6,), device=device)
labels = torch.tensor([0, 4, -100, 2, -100, 1], device=device)
for _ in range(3):
    outputs = model(ids)
    loss = nn.functional.cross_entropy(outputs, labels) + outputs[torch.tensor([-1, -6]), [-5, 4]].sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item().hex())
