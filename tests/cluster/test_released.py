"""Chart values and cluster objects of release 0.1.0."""

import json

import pytest

from tests.cluster.conftest import IMAGE, documents
from tests.released import STORED


@pytest.mark.parametrize("name", ["server", "own", "job"])
def test_its_values_give_the_same_objects(helm, name):
    done = helm("template", name, values=(STORED / f"chart/{name}.values.yaml").read_text())
    assert documents(done.stdout) == documents((STORED / f"chart/{name}.yaml").read_text()), done.stderr


def test_its_job_is_listed_kept_by_the_same_command_and_stopped(site, deploy, cli):
    site.add_dra("a", 4)
    site.create(*documents((STORED / "job.yaml").read_text()))
    [name] = site.names("Job")
    assert [one["name"] for one in json.loads(cli("ps", "--cluster", "--json").out)["workloads"]] == [name]
    again = deploy(
        "torch", "--gpu", "auto:4", "--each", "--image", IMAGE, "--dry-run", "--json", "--", "work", "{rank}"
    )
    [planned] = json.loads(again.out)["workloads"]
    assert planned.keys() >= {"name", "image", "via", "gpus", "changes"}
    assert (planned["name"], {change["action"] for change in planned["changes"]}) == (name, {"keep"})
    assert json.loads(cli("stop", "--cluster", name, "--json").out) == {"stopped": [name]}
