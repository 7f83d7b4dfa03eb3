import sys


def test_a_terminal_gets_the_dockerfile_without_its_scripts(cli, monkeypatch):
    piped = cli("render", "--archs", "8.6")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("render", "--archs", "8.6")
    script = "def faults_of_torch"
    assert (script in piped.out, "left out here" in piped.err) == (True, False)
    assert (script in shown.out, "left out here" in shown.err) == (False, True)
    assert "\nFROM " in shown.out
