"""A token that was added after the table was made."""

import torch
from torch import nn


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(1000, 16)

    def forward(self, ids):
        return self.tokens(ids)


device = torch.device("cuda:0")
print(Encoder().to(device)(torch.tensor([[5, 1002]], device=device)).sum().item())
