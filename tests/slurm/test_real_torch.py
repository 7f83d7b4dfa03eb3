"""A project with PyPI's real CUDA torch, from `build --output` to a checkpoint on Slurm. It computes on the CPU."""

import pytest

from tests.lab import images as stand_ins
from tests.lab.engine import DockerEngine
from tests.lab.programs import PATH, need
from tests.lab.slurm import UID
from tests.lab.wheels import CUDA_TORCH

# Its SIF takes 38 GB on the way, so it must not run beside the other large builds.
pytestmark = [pytest.mark.acceptance, pytest.mark.xdist_group("image")]

FILES = {
    "requirements.txt": f"torch=={CUDA_TORCH}\n",
    "train.py": """
import torch
weight = torch.zeros(1, requires_grad=True)
((weight - 1) ** 2).sum().backward()
torch.optim.SGD([weight], lr=0.25).step()
torch.save(weight, "checkpoint.pt")
print("weight", torch.load("checkpoint.pt").item())
""",
    "reduce.py": """
import socket, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
open(f"rank-{dist.get_rank()}", "w").write(f"{socket.gethostname()} {total.item()}")
dist.destroy_process_group()
""",
}


def test_from_a_build_to_a_checkpoint_and_an_all_reduce(student, tmp_path):
    for name, text in FILES.items():
        (student.folder / name).write_text(text)
    inventory, image = tmp_path / "cluster.json", student.folder.parent / "train.sif"
    inventory.write_text(student.gpuimg("gpus", "--slurm", "--partition", "gpu", "--json", check=True).stdout)
    with DockerEngine(tmp_path, online=True) as engine:
        stand_ins.make_base(engine)
        build = ("build", student.folder, "--inventory", inventory, "--base-image", stand_ins.BASE, *stand_ins.ONLINE)
        build += ("--driver", "any")  # Slurm reports none, and only PyPI's wheel of torch can be had here.
        engine.gpuimg(*build, "--output", image, env={"PATH": f"{PATH}:{need('apptainer/bin')}"}, check=True)
    student.images = {"torch": image}

    job = student.deploy("torch", "--gpu", "auto:2", ".", "--", "python", "train.py")
    assert "weight 0.5\n" in student.gpuimg("logs", "--slurm", job["name"], check=True).stdout
    assert (student.folder / "checkpoint.pt").stat().st_uid == UID

    student.deploy(
        "torch", "--gpu", "auto", "--nodes", "2", "--partition", "ampere", ".", "--", "torchrun", "reduce.py"
    )
    assert [student.read(f"rank-{rank}") for rank in (0, 1)] == ["n1 3", "n3 3"]
    image.unlink()
