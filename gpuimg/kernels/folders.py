"""Reading a folder, such as a virtual environment. Links are never followed out of it."""

import os
from pathlib import Path

from gpuimg.kernels.loading.system import ImageFiles, MachineFiles
from gpuimg.kernels.report import DamagedError, Report
from gpuimg.kernels.roles import is_in_package_cache, may_hide_main
from gpuimg.kernels.tree import Tree
from gpuimg.kernels.wheels import read_wheel


def read_folder(folder: Path) -> Tree:
    """The libraries under a folder, and in the wheels that lie directly in it."""
    root = folder.resolve()
    tree = Tree()
    # A library's role is known by its package, so a package's own name stays in the paths.
    top = f"{root.name}/" if (root / "__init__.py").exists() else ""
    pending = [(str(root), top)]
    while pending:
        here, prefix = pending.pop()
        try:
            entries = list(os.scandir(here))
        except OSError as error:
            tree.skip(prefix or str(folder), f"cannot be read: {error.strerror}")
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append((entry.path, f"{prefix}{entry.name}/"))
                continue
            try:
                _add(entry, prefix + entry.name, root, tree)
            except DamagedError as error:
                tree.skip(prefix + entry.name, str(error))
            except OSError as error:
                tree.skip(prefix + entry.name, f"cannot be read: {error.strerror}")
    return tree


def report_on_folder(folder: Path) -> Report:
    """Inspect a folder. The load check uses this machine's libraries, unless the folder has its own glibc."""
    tree = read_folder(folder)
    own_system = ImageFiles(tree.clues)
    return tree.report_among(own_system if own_system.has_system() else MachineFiles(tree.clues, folder.resolve()))


def _add(entry: os.DirEntry[str], path: str, root: Path, tree: Tree) -> None:
    if entry.is_symlink():
        tree.add_symlink(path, str(Path(entry).readlink()))
        # A target inside the folder is read under its own path. Only links that may hide GPU code are reported.
        may_hold_code = ".so" in entry.name or entry.name.endswith(".whl") or entry.is_dir()
        if not may_hold_code and not may_hide_main(path):
            return
        target = Path(os.path.realpath(entry))
        if not target.is_relative_to(root):
            tree.skip(path, f"is a link that leaves the folder, to {target}")
        elif may_hide_main(path) and is_in_package_cache(f"{target.relative_to(root)}/"):
            tree.skip(path, f"is a link into a package cache, to {target}")
    elif not entry.is_file():
        return  # Opening a pipe or a device could block.
    elif path == entry.name and path.endswith(".whl"):
        read_wheel(Path(entry), tree, f"{path}/")
    else:
        tree.add_file(path, entry)
