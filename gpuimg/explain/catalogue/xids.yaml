# The driver's Xid reports in the kernel log, after NVIDIA's catalogue: https://docs.nvidia.com/deploy/xid-errors/

gpu-lost:
  match:
    - 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): 79\b'
    - 'GPU has fallen off the bus|\bGPU is lost\b'
    - 'Unable to determine the device handle for GPU'
  cause: The GPU{% if bus %} at {{ bus }} (Xid 79){% endif %} has fallen off the bus. This is a hardware fault, from heat, power or the PCIe link.
  fix: Reboot to get it back. Then check its cooling, power cables, riser and seating, and replace it if it happens again.

xid-memory:
  match:
    - 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): (?P<xid>48|64|94|95|140)\b'
    - 'uncorrectable ECC error encountered'
  cause: The GPU{% if bus %} at {{ bus }} (Xid {{ xid }}){% endif %} had a memory error that it could not correct.
  fix: >-
    {% if xid == "94" %}It was contained, so restart the program.{% else %}Stop its work and reset it or reboot.{% endif %}
    If `nvidia-smi -q -d ECC,ROW_REMAPPER` shows more errors or a failed remapping, replace the card.

xid-memory-wear:
  match: 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): (?P<xid>63|92)\b'
  severity: warning
  cause: The GPU at {{ bus }} {{ "is retiring a faulty part of its memory" if xid == "63" else "corrects many memory errors" }} (Xid {{ xid }}).
  fix: Reset it when it is next idle, and watch `nvidia-smi -q -d ECC,ROW_REMAPPER`.

xid-nvlink:
  match:
    - 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): (?P<xid>74|14[4-9]|150)\b'
    - 'uncorrectable NVLink error detected'
  cause: An NVLink{% if bus %} of the GPU at {{ bus }} (Xid {{ xid }}){% endif %} reported an error.
  fix: Reset the GPUs or reboot. If `nvidia-smi nvlink -e` keeps counting errors, have the link's hardware checked.

xid-firmware:
  match: 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): (?P<xid>61|62|119|120)\b'
  cause: The firmware of the GPU at {{ bus }} stopped answering or failed (Xid {{ xid }}).
  fix: Reset the GPU or power the machine off and on, and update the driver.

xid-timeout:
  match:
    - 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): (?P<xid>8|109)\b'
    - 'the launch timed out and was terminated'
  cause: A kernel{% if bus %} on the GPU at {{ bus }} (Xid {{ xid }}){% endif %} ran too long and was stopped. A card that drives a display allows a few seconds.
  fix: Use a card with no display, or smaller batches. If it strikes different programs, update the driver and undo any overclock.

xid-program:
  match: 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): (?P<xid>13|31|43)\b(?:, pid=[0-9]+, name=(?P<program>[\w.:-]+))?'
  symptom: true
  cause: >-
    {{ program or "A program" }} faulted on the GPU at {{ bus }} (Xid {{ xid }}), by a bad address or a device-side assert.
    The card itself is probably fine.
  fix: Run it under `gpuimg debug --sanitize`. Suspect the card only if different programs fail on it.

xid-other:
  match: 'NVRM: Xid \((?:PCI:)?(?P<bus>[\w:.]+)\): (?P<xid>[0-9]+)\b'
  severity: warning
  hidden_by: [xid-*, gpu-lost]
  cause: >-
    The driver reported Xid {{ xid }} for the GPU at {{ bus }}.{% if xid == "45" %} It only cleaned up after a program
    that was ended.{% elif xid == "154" %} That line names the action that the GPU needs to recover.{% endif %}
  fix: Look for an earlier Xid, and see https://docs.nvidia.com/deploy/xid-errors/ for this one.
