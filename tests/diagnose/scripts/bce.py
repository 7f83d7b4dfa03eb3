"""Logits where probabilities belong."""

import torch

logits = torch.tensor([-2.5, 0.5, 3.0]).cuda()
print(torch.nn.BCELoss()(logits, torch.ones(3, device=0)).item())
