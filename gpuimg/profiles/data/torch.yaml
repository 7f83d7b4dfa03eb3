version: 1
name: torch
description: PyTorch, for your own commands

build:
  recipe: torch

arguments: command
data:
  path: /home/app/.cache # Downloaded weights and compiled kernels.
shm_size: 8g # DataLoader's workers pass batches through it. Only what is used is taken.
