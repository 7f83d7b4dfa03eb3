import json

import pytest

from gpuimg.bench.runs import Epoch, Run, save_run

LOG = "epoch\thours\ttop1Accuracy\n1\t0.01\t55.5\n2\t0.02\t93.99\n3\t0.03\t94.0\n4\t0.04\t93.1\n5\t0.05\t94.6\n"
SLOW = "epoch\thours\ttop1Accuracy\n0\t0.5\t80\n1\t1.08\t95\n"
MISSES = "epoch\thours\ttop1Accuracy\n1\t0.001\t91.25\n"


@pytest.fixture
def write(tmp_path):
    def write_(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_


@pytest.fixture
def runs(cli):
    def runs_(*args):
        done = cli("bench", "report", *args, "--json")
        assert done.code == 0, done.err
        return json.loads(done.out)["runs"]

    return runs_


@pytest.mark.parametrize(
    "content",
    [
        LOG,
        "\ufeff" + LOG.replace("\n", "\r\n"),
        LOG.encode("utf-16"),
        LOG.replace("\t", ","),
        LOG.replace("\t", ";").replace(".", ","),
        LOG.replace("\t", ",").replace("0.03", '"0,03"'),
        LOG.replace("\t", "   "),
        "My run\n\n" + LOG.replace("top1Accuracy", "Top-1 Accuracy (%)").replace("94.0", "94.0%") + "\n# done\n",
        "\n".join("\t".join(["note", *reversed(line.split("\t"))]) for line in LOG.splitlines()),
    ],
)
def test_the_time_is_the_first_row_at_the_target_however_the_log_was_saved(runs, write, content):
    [run] = runs(write("fast.tsv", content), "--cost-per-hour", 3)
    assert (run["name"], run["seconds_to_target"], run["cost"]) == ("fast", pytest.approx(108), pytest.approx(0.09))


def test_prices_come_from_the_description_unless_given(runs, write):
    logs = write("fast.tsv", LOG), write("slow.tsv", SLOW)
    description = write("fast.json", '{"costPerHour": 2, "model": "ResNet", "misc": "notes"}')
    assert [run["cost"] for run in runs(*logs, description)] == [pytest.approx(0.06), None]
    assert [run["cost"] for run in runs(*logs, "--cost-per-hour", 10, "--cost-per-hour", 0)] == [pytest.approx(0.3), 0]


def test_the_table_ranks_and_a_miss_has_no_time(cli, runs, write, tmp_path):
    write("a-miss.tsv", MISSES), write("b-slow.tsv", SLOW), write("c-fast.tsv", LOG)
    assert cli("bench", "report", tmp_path, "--cost-per-hour", 1).out.splitlines() == [
        "RUN     TIME TO 94%        COST",
        "c-fast  108.0 s (1.00x)    0.0300 (1.00x)",
        "b-slow  3888.0 s (36.00x)  1.08 (36.00x)",
        "a-miss  missed             -",
        "a-miss missed 94% in 1 epoch: its best was 91.25%.",
    ]
    assert [run["seconds_to_target"] for run in runs(tmp_path, "--target", 95)] == [None, pytest.approx(3888), None]


def save(folder, name, data="same"):
    epochs = (Epoch(1, 10, 80.0, 1800, 200), Epoch(2, 20, 86.5, 7200, 310))
    details = {"torch": "2.14.1", "data": {"sha256": data}}
    save_run(Run(name, epochs, 85, "resnet9", "A100", 1.8, 0.5, details), folder / f"{name}.tsv", "2026-01-01")


def test_our_own_logs_bring_their_target_energy_and_prices(cli, runs, tmp_path):
    save(tmp_path, "a-name-that-is-far-too-long-to-stand-beside-so-many-columns")
    [run] = runs(tmp_path)
    figures = [run[key] for key in ("target", "seconds_to_target", "cost", "energy_kwh", "energy_cost", "peak_watts")]
    assert figures == pytest.approx([85, 20, 0.01, 0.002, 0.001, 310])
    assert runs(tmp_path, "--target", 80)[0]["energy_kwh"] == pytest.approx(0.0005)
    table = cli("bench", "report", tmp_path)
    assert max(map(len, table.out.splitlines())) <= 80
    assert table.err == ""
    save(tmp_path, "other", data="other")
    assert "different data" in cli("bench", "report", tmp_path).err


@pytest.mark.parametrize(
    ("log", "description", "complaint"),
    [
        ("", None, "no header"),
        (LOG.replace("top1", "top5"), None, "no header"),
        (LOG + "6\t0.06", None, "line 7"),
        (LOG.replace("0.03", "nan"), None, "'nan' is not a number"),
        (LOG.replace("0.04", "0.01"), None, "hours are fewer"),
        (LOG.replace("55.5", "555"), None, "over 100"),
        (MISSES.replace("91.25", "0.95"), None, "may be fractions"),
        (LOG, "{", "is not valid"),
        (LOG, '{"costPerHour": -1}', "-1 is no amount"),
        (LOG, '{"misc": {"gpuimg": {"version": 2}}}', "Upgrade gpuimg"),
    ],
)
def test_bad_logs(cli, write, log, description, complaint):
    if description:
        write("bad.json", description)
    done = cli("bench", "report", write("bad.tsv", log))
    assert (done.code, done.out) == (2, "")
    assert complaint in done.err


@pytest.mark.parametrize("options", [["--cost-per-hour", "nan"], ["--cost-per-hour", 1] * 2, ["--plot", "plot.doc"]])
def test_bad_options(cli, write, options):
    assert cli("bench", "report", write("fast.tsv", LOG), *options).code == 2


def test_the_plot_names_every_run_as_plain_text(cli, write, tmp_path):
    write("_$\\fast$.tsv", LOG), write("slow.tsv", SLOW), write("empty.tsv", LOG.partition("\n")[0])
    assert cli("bench", "report", tmp_path, "--plot", tmp_path / "plot.svg").code == 0
    drawn = (tmp_path / "plot.svg").read_text()
    assert all(label in drawn for label in ("fast", "108.0 s", "slow: 3888.0 s", "empty: missed", "Time to 94%"))
