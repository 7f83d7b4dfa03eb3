from tests.kernels.archives import write_tree
from tests.kernels.environments import SITE, VENV
from tests.kernels.test_loading import dependency, package


def test_the_overview_of_kernels_does_not_hide_a_package_that_cannot_load(cli, tmp_path, ampere):
    kernels = VENV | {f"{SITE}kernels/libkernels.so": ampere}
    sound = cli("inspect", write_tree(tmp_path / "sound", kernels | package()))
    broken = cli("inspect", write_tree(tmp_path / "broken", kernels | package(dependency())))
    assert (sound.code, "kernels alone" in sound.out) == (0, False)
    assert (broken.code, "kernels alone, apart from the faults above:\nnative" in broken.out) == (1, True)
