#include "tests/support/fpga_tree.hpp"

#include "tests/support/bytes.hpp"

namespace hwtap::test {
namespace {

constexpr std::uint64_t kGibInKib = 1 << 20;

std::string add_functions(const Scratch& root, const std::string& slot) {
  const std::string stem = "sys/bus/pci/devices/" + slot;
  root.write(stem + ".0/mgmt_pf", "");
  root.link(stem + ".0/driver", "../../../../bus/pci/drivers/xclmgmt");
  root.link(stem + ".1/driver", "../../../../bus/pci/drivers/xocl");
  root.write(stem + ".1/dev_offline", "0\n");
  root.write(stem + ".1/rom.u.1025/VBNV", "xilinx_u200_xdma_201830_2\n");
  return stem + ".1/";
}

void add_sensors(const Scratch& root, const std::string& user, int release) {
  const std::string xmc =
      release < 2020 ? user.substr(0, user.size() - 2) + "0/xmc.m.1024/" : user + "xmc.u.1025/";
  const std::vector<std::uint32_t> degrees{36, 38, 46, 41};
  if (release > 2018) root.write(xmc + "temp_by_mem_topology", u32_array(degrees));
  for (std::size_t i = 0; i < degrees.size() && release == 2018; ++i) {
    root.write(xmc + "xmc_dimm_temp" + std::to_string(i), std::to_string(degrees[i]) + '\n');
  }
  if (release < 2020) {
    root.write(xmc + "xmc_12v_pex_vol", "12000\n");
    root.write(xmc + "xmc_12v_pex_curr", "2000\n");
    root.write(xmc + "xmc_12v_aux_vol", "12500\n");
    root.write(xmc + "xmc_12v_aux_curr", "800\n");
  } else {
    root.write(xmc + "xmc_power", release < 2023 ? "34000000\n" : "1000000\n");
    if (release == 2023) root.write(xmc + "xmc_power_ins", "34000000\n");
  }
}

void add_units(const Scratch& root, const std::string& user, int release) {
  const std::string old_file = user + "mb_scheduler.u.1025/kds_custat";
  const std::string trailer = std::string("ERT scheduler version : 0x0\n") + '\0';
  if (release == 2018) root.write(old_file, "CU0 : 6\nCU1 : 68\nCU2 : 68\n" + trailer);
  if (release == 2019)
    root.write(old_file, "CU[@0x250000] : 6\nCU[@0x1800000] : 68\nCU[@0x1c00000] : 68\n" + trailer);
  if (release == 2020) {
    root.write(
        old_file,
        "CU[@0x250000] : 6 status : 4\nCU[@0x1800000] : 68 status : 4\nCU[@0x1c00000] : 68 status : 4\n" +
            trailer);
  }
  if (release <= 2020) return;
  const std::string slot = release == 2023 ? "0," : "";
  root.write(user + "kds_custat_raw", slot + "0,copy:copy_1,0x250000,0x4,6\n" + slot +
                                          "1,vadd:vadd_1,0x1800000,0x4,68\n" + slot +
                                          "2,vadd:vadd_2,0x1c00000,0x4,68\n");
}

}  // namespace

std::string mem_topology(const std::vector<BankEntry>& entries) {
  std::string bytes(8 + 40 * entries.size(), '\0');
  put(bytes, 0, 4, entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    put(bytes, 8 + 40 * i, 1, entries[i].type);
    put(bytes, 9 + 40 * i, 1, entries[i].used);
    put(bytes, 16 + 40 * i, 8, entries[i].size_kib);
    entries[i].tag.copy(&bytes[32 + 40 * i], 16);
  }
  return bytes;
}

std::string ip_layout(const std::vector<std::pair<std::uint64_t, std::string>>& kernels) {
  std::string bytes(8 + 80 * kernels.size(), '\0');
  put(bytes, 0, 4, kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    put(bytes, 8 + 80 * i, 4, 1);
    put(bytes, 16 + 80 * i, 8, kernels[i].first);
    kernels[i].second.copy(&bytes[24 + 80 * i], 64);
  }
  return bytes;
}

std::string u32_array(const std::vector<std::uint32_t>& numbers) {
  std::string bytes;
  for (const std::uint32_t number : numbers) put(bytes, bytes.size(), 4, number);
  return bytes;
}

std::string add_busy_fpga(const Scratch& root, const std::string& slot, int release) {
  std::string user = add_functions(root, slot);
  const std::string icap = release == 2018 ? user : user + "icap.u.1025/";
  root.write(user + "xclbinuuid", kFirstXclbin + '\n');
  root.write(icap + "mem_topology", mem_topology({{1, true, 16 * kGibInKib, "bank0"},
                                                  {1, true, 16 * kGibInKib, "bank1"},
                                                  {1, true, 16 * kGibInKib, "bank2"},
                                                  {1, true, 16 * kGibInKib, "bank3"}}));
  root.write(icap + "ip_layout", ip_layout({{0x1c00000, "vadd:vadd_2"},
                                            {UINT64_MAX, "free"},
                                            {0x250000, "copy:copy_1"},
                                            {0x1800000, "vadd:vadd_1"}}));
  const std::string end = release < 2020 ? "\n" : " 0\n";
  root.write(user + "memstat_raw",
             "4294967296 16" + end + "0 0" + end + "0 0" + end + "0 0" + end +
                 (release == 2023 ? "4294967274 -22 4294967274\n4294967296 16 0\n" : ""));
  root.write(user + (release == 2018 ? "mm_dma.v5.u.1025" : "dma.xdma.u.1025") + "/channel_stat_raw",
             "83751862272 80530636800\n64424509440 64592281600\n");
  add_sensors(root, user, release);
  add_units(root, user, release);
  root.write(user + "user_pf", "");
  return user;
}

std::string add_idle_fpga(const Scratch& root, const std::string& slot) {
  std::string user = add_functions(root, slot);
  root.write(user + "xclbinuuid", "00000000-0000-0000-0000-000000000000\n");
  root.write(user + "icap.u.1025/mem_topology",
             mem_topology({{1, false, 0, "bank0"}, {1, true, 64 * kGibInKib, "bank1"}}));
  root.write(user + "icap.u.1025/ip_layout", "");
  root.write(user + "memstat_raw", "0 0 0\n0 0 0\n");
  root.write(user + "dma.xdma.u.1025/channel_stat_raw", "0 0\n0 0\n");
  root.write(user + "xmc.u.1025/temp_by_mem_topology", u32_array({0, 36}));
  root.write(user + "xmc.u.1025/xmc_power", "23000000\n");
  root.write(user + "kds_custat_raw", "");
  root.write(user + "user_pf", "");
  return user;
}

}  // namespace hwtap::test
