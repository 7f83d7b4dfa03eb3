"""Whether the Python packages in a folder or image can be imported, judged from their files alone.

`clues` extracts the facts that matter from each file. `system` finds libraries by path, `loader` simulates the dynamic
loader, `packages` tells which binaries an import loads, `check` finds the faults, and `advice` words them.
"""
