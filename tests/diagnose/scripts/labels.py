"""Ten outputs, and labels from 0 to 14."""

import torch
from torch import nn

model = nn.Linear(100, 10).to("cuda")
criterion = nn.CrossEntropyLoss()
inputs = torch.randn(15, 100, device="cuda")
labels = torch.arange(15).cuda()

outputs = model(inputs)
loss = criterion(outputs, labels)
loss.backward()
print(loss.item())
