<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" allowed_cpuset="0x1" allowed_nodeset="0x1">
    <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-1f]">
      <object type="PCIDev" pci_busid="0000:11:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00" pci_link_speed="16"/>
      <object type="PCIDev" pci_busid="0000:12:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00" pci_link_speed="16">
        <object type="OSDev" name="ib0" osdev_type="2">
          <info name="Port" value="1"/>
        </object>
        <object type="OSDev" name="mlx5_0" osdev_type="3">
          <info name="Port1State" value="4"/>
        </object>
      </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[20-2f]">
      <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00" pci_link_speed="16"/>
      <object type="PCIDev" pci_busid="0000:22:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00" pci_link_speed="16">
        <object type="OSDev" name="ib1" osdev_type="2">
          <info name="Port" value="1"/>
        </object>
        <object type="OSDev" name="mlx5_1" osdev_type="3">
          <info name="Port1State" value="4"/>
        </object>
      </object>
    </object>
  </object>
</topology>
