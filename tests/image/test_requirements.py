"""What would fail in the last layer of a build is refused before the first."""

import pytest


@pytest.fixture
def render(cli, tmp_path):
    def render(text, *options):
        (tmp_path / "r.txt").write_text(f"six\n{text}\n")
        return cli("render", "--archs", "12.0", "--torch", "2.14.1", "--requirements", tmp_path / "r.txt", *options)

    return render


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("torch==2.5.1", "ask for torch==2.5.1, and the image would have torch 2.14.1"),
        ("Torch<2.14  # for now", "Torch<2.14"),
        ("torch==2.5.1+cu121 \\\n  --hash=sha256:ab", "torch==2.5.1+cu121"),
        ("torchvision==0.20.1", "would have torchvision 0.29.1"),
        ("numpy=1.26.4=py312_0", "Line 2 of"),
        ("numpy   2.1.0", "is not a Python package: numpy   2.1.0"),
        ("pip install numpy", "is not a Python package"),
        ("idna @ file:///home/conda/idna_1/work", "names a local path"),
    ],
)
def test_a_line_that_pip_would_refuse(render, text, said):
    done = render(text)
    assert (done.code, said in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    "text",
    [
        "torch",
        "torch>=2.4",
        "torch==2.14.*",
        "torch==2.14.1+cu130",
        "torch==2.2.2; sys_platform == 'darwin'",
        "torchvision~=0.29.0",
        "torchmetrics==1.0",
        "idna==3.10 \\\n--hash=sha256:ab \\\n--hash=sha256:cd",
        "idna \\\n>=3",
        "idna[all]>=3  # not @ file:///here",
        "idna==${IDNA}",
        "--extra-index-url https://example.com/simple",
        "git+https://example.com/a.git@v1#egg=a",
    ],
)
def test_any_other_line_is_passed_on(render, text):
    assert f"\nsix\n{text}\n" in render(text).out


def test_pip_packages_are_checked_too(render):
    assert "ask for torch==2.5.1" in render("", "--pip", "torch==2.5.1").err
