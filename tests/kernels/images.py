import subprocess


def import_folder(engine, folder, name):
    """Make an image of a folder, without a copy of it on disk."""
    with subprocess.Popen(["tar", "-C", folder, "-c", "."], stdout=subprocess.PIPE) as tar:
        engine.docker("import", "-", name, stdin=tar.stdout)
    assert tar.returncode == 0
