gpu-lost:
  log: |
    [ 911.01] NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.
    [ 911.02] NVRM: Xid (PCI:0000:3b:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)
  says: 0000:3b:00 (Xid 79)
  quiet: 'NVRM: Xid (PCI:0000:79:00): 179, pid=79'
xid-memory:
  log: 'NVRM: Xid (PCI:0000:07:00): 94, pid=812, Contained: SM (0x1). RST: No, D-RST: No'
  says: It was contained
  quiet: 'NVRM: Xid (PCI:0000:07:00): 63, Row Remapper: New row marked for remapping'
xid-memory-wear:
  log: 'NVRM: Xid (PCI:0000:07:00): 63, Row Remapper: New row marked for remapping, reset gpu to activate.'
  says: retiring
  quiet: 'NVRM: Xid (PCI:0000:07:00): 64, Row Remapper Error'
xid-nvlink:
  log: 'NVRM: Xid (PCI:0000:07:00): 74, NVLink: fatal error detected on link 3'
  says: Xid 74
  quiet: 'nvidia-nvlink: Nvlink Core is being initialized, major device number 234'
xid-firmware:
  log: 'NVRM: Xid (PCI:0000:07:00): 119, pid=90, name=nvidia-smi, Timeout after 6s of waiting for RPC response from GPU0 GSP!'
  says: Xid 119
  quiet: 'NVRM: Xid (PCI:0000:07:00): 11, pid=119'
xid-timeout:
  log: 'NVRM: Xid (PCI:0000:01:00): 109, pid=71, name=python, Ch 00000008, errorString CTX SWITCH TIMEOUT'
  says: Xid 109
  quiet: 'NVRM: Xid (PCI:0000:01:00): 80, pid=8'
xid-program:
  log: 'NVRM: Xid (PCI:0000:01:00): 31, pid=4121, name=pt_main_thread, Ch 00000008, MMU Fault: ENGINE GRAPHICS'
  says: pt_main_thread faulted
  quiet: 'NVRM: Xid (PCI:0000:01:00): 137, pid=31'
xid-other:
  log: 'NVRM: Xid (PCI:0000:01:00): 45, pid=4121, name=python, Ch 00000010'
  says: only cleaned up
  quiet: 'r8169 0000:03:00.0 eth0: RTL8125B, XID 641, IRQ 131'
