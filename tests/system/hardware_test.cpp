// The hardware description, and where the engine's threads run.
#include <sched.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "tests/support/captures.hpp"

namespace hwtap::test {
namespace {

using Json = nlohmann::json;

Json info(const Words& options) { return Json::parse(run(Words{HWTAP, "info", "--json"} + options).out); }

// As the expected file has them: "48x6;32x8".
std::string caches_of(const Json& hardware, std::size_t level, bool instructions) {
  std::string text;
  for (const Json& cache : hardware["mem_hierarchy"]["level"].at(level - 1)["cache"]) {
    if ((cache["type"] == HWTAP_INSTRUCTIONS) != instructions) continue;
    text += (text.empty() ? "" : ";") + std::to_string(cache["size"].get<int>() / 1024) + 'x' +
            cache["instances"].dump();
  }
  return text;
}

std::string after(const std::string& text, const std::string& name) {
  std::smatch found;
  return std::regex_search(text, found, std::regex("(?:^|\n)" + name + " *: +([^\n]*)")) ? found[1].str()
                                                                                         : "none";
}

std::vector<int> allowed_cpus(pid_t thread = 0) {
  cpu_set_t set{};
  sched_getaffinity(thread, sizeof set, &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

TEST(Hardware, EveryCapturedMachineHasItsTrueCounts) {
  if (!exists(data_path("machines"))) GTEST_SKIP() << "no captures in " << data_path("machines");
  std::istringstream rows(contents(data_path("machines/topology_expected.csv")));
  std::map<std::string, Json> all;
  std::string row;
  for (std::getline(rows, row); std::getline(rows, row);) {
    const std::string name = row.substr(0, row.find(','));
    const Scratch scratch;
    const Json& one = all[name] = info({"--root", unpack(name, scratch)});
    std::string ours = name;
    for (const char* member : {"sockets", "totalcores", "totalcpus", "nnodes"})
      ours += ',' + one[member].dump();
    ours += ',' + caches_of(one, 1, false) + ',' + caches_of(one, 1, true) + ',' + caches_of(one, 2, false) +
            ',' + caches_of(one, 3, false) + ',';
    EXPECT_THAT(row, testing::StartsWith(ours));
    EXPECT_EQ(one["cpus"].size(), one["totalcpus"]);
    // Those come from CPUID.
    EXPECT_EQ(one["mem_hierarchy"]["level"][0]["tlb"].size(), 0);
    EXPECT_NE(one["virtualized"], 1);
  }
  const Json& hybrid = all.at("hwloc-20em64t-hybrid-1p6c2t_2ca4co1t");
  EXPECT_EQ(
      hybrid["core_kinds"],
      R"([{"cores":6,"cpus":12,"threads":2,"max_mhz":5200},{"cores":8,"cpus":8,"threads":1,"max_mhz":3900}])"_json);
  EXPECT_EQ(hybrid["cpu_max_mhz"], 5200);
  const Json& sparse = all.at("hwloc-48amd64-4pa2n6c-sparse");
  EXPECT_EQ(Json({sparse["ncpu"], sparse["cores"], sparse["threads"], sparse["vendor"],
                  sparse["cpus"][47]["node"]}),
            Json({6, 12, 1, 2, 73}));
  EXPECT_EQ(all.at("hwloc-128arm-2pa2n8cluster4co")["vendor"], 0x48);
  EXPECT_EQ(all.at("hwloc-nvidiagpunumanodes")["devices"].back()["node"], 8);
  EXPECT_EQ(all.at("hwloc-32em64t-2n8c_dax_nvme_mic_dimms")["devices"].back(),
            R"({"kind":"nic","pci":"0000:82:00.0","names":"ib0 mlx4_0","node":1})"_json);
}

TEST(Hardware, AgreesWithLscpuAndPapiHere) {
  RunningEngine engine({"--sources", "cpu"});
  const Hardware ours = engine.reader().hardware();
  const std::string lscpu = run({"env", "LC_ALL=C", "lscpu"}).out;
  EXPECT_EQ(ours.totalcpus, sysconf(_SC_NPROCESSORS_ONLN));
  for (const auto& [name, number] : std::map<std::string, int>{{"Thread.s. per core", ours.threads},
                                                               {"Core.s. per socket", ours.cores},
                                                               {"Socket.s.", ours.sockets}}) {
    if (after(lscpu, name) != "none") EXPECT_EQ(after(lscpu, name), std::to_string(number)) << name;
  }
  const std::string caches = run({"lscpu", "--bytes", "--caches=LEVEL,ONE-SIZE,WAYS"}).out;
  EXPECT_THAT(caches, testing::ContainsRegex("1 +" + std::to_string(ours.caches[0]->bytes) + " +" +
                                             std::to_string(ours.caches[0]->associativity)));

  const std::string papi = run({"papi_component_avail"}).out;
  if (papi.empty()) GTEST_SKIP() << "no papi_component_avail";
  const auto with_code = [](const std::string& text, int code) {
    return testing::StartsWith(text + " (" + std::to_string(code) + ',');
  };
  EXPECT_THAT(after(papi, "Vendor string and code"), with_code(ours.vendor_string, ours.vendor));
  EXPECT_THAT(after(papi, "Model string and code"), with_code(ours.model_string, ours.model));
  EXPECT_THAT(after(papi, "CPUID"),
              HasSubstr(std::to_string(ours.cpuid_family) + '/' + std::to_string(ours.cpuid_model) + '/' +
                        std::to_string(ours.cpuid_stepping)));
  EXPECT_EQ(after(papi, "VM Vendor"), ours.virtual_vendor_string);
  if (ours.vendor != 2) return;
  const std::string memory = run({"papi_mem_info"}).out;
  for (const hwtap_tlb* tlb : std::span(ours.tlbs, ours.tlb_count)) {
    if (tlb->level > 1 || tlb->page_size >= 1 << 30) continue;
    EXPECT_THAT(memory, testing::ContainsRegex(
                            std::string("L1 ") + (tlb->type == HWTAP_DATA ? "Data" : "Instruction") +
                            " TLB:\n +Page Size: +" + std::to_string(tlb->page_size / 1024) +
                            " KB\n +Number of Entries: +" + std::to_string(tlb->num_entries) + '\n'));
  }
}

TEST(Hardware, APartialTreeLeavesTheRestUnknown) {
  const Scratch root;
  root.write("proc/cpuinfo", "processor : 0\r\nvendor_id : GenuineIntel\r\nmodel name : \x1b[31mChip\r\n");
  root.write("sys/devices/system/cpu/online", "0-2\n");
  const Json hardware = info({"--root", root.path()});
  EXPECT_EQ(hardware["totalcpus"], 3);
  EXPECT_EQ(hardware["vendor"], 1);
  for (const char* member :
       {"sockets", "cores", "threads", "totalcores", "cpu_max_mhz", "cpuid_family", "virtualized"}) {
    EXPECT_TRUE(hardware.at(member).is_null()) << member;
  }
  EXPECT_THAT(run({HWTAP, "info", "--root", root.path()}).out,
              AllOf(HasSubstr("\\x1b[31mChip"), testing::ContainsRegex("Sockets +unknown")));
}

TEST(Hardware, WhatIsCutFromATreeBecomesUnknownAndNoOtherNumber) {
  if (!exists(data_path("machines"))) GTEST_SKIP() << "no captures in " << data_path("machines");
  const auto without = [](const char* machine, const std::string& globs) {
    const Scratch scratch;
    const std::string root = unpack(machine, scratch);
    EXPECT_EQ(run({"sh", "-c", "cd " + root + "/sys/devices/system && rm -r " + globs}).status, 0);
    return info({"--root", root});
  };
  const char* two_nodes = "hwloc-32em64t-2n8c_dax_nvme_mic_dimms";
  Json cut = without(two_nodes, "node");
  EXPECT_EQ(Json({cut["nnodes"], cut["ncpu"], cut["cpus"][15]["node"], cut["sockets"]}),
            Json({nullptr, nullptr, nullptr, 2}));
  cut = without(two_nodes, "node/node1/cpumap");
  EXPECT_EQ(cut["nnodes"], 2);
  cut = without(two_nodes, "cpu/cpu[89]/topology cpu/cpu1?/topology");
  EXPECT_EQ(Json({cut["totalcpus"], cut["sockets"], cut["totalcores"], cut["nnodes"]}),
            Json({16, nullptr, nullptr, 2}));
  cut = without("hwloc-20em64t-hybrid-1p6c2t_2ca4co1t", "cpu/cpu[0-9]*/cpufreq cpu/cpu[0-9]*/acpi_cppc");
  EXPECT_EQ(Json({cut["core_kinds"][0]["cores"], cut["core_kinds"][1]["cores"]}), Json({6, 8}));
}

TEST(Hardware, AnArmMachinesKindsOfCoreGoByDesignAndCapacity) {
  struct Core {
    const char* part;
    int capacity;
    int mhz;
  };
  // No caches are listed, as on many boards.
  const auto kinds_of = [](const std::vector<Core>& cores, bool in_sysfs) {
    const Scratch root;
    std::string cpuinfo;
    root.write("sys/devices/system/cpu/online", "0-" + std::to_string(cores.size() - 1) + '\n');
    for (std::size_t i = 0; i < cores.size(); ++i) {
      const auto give = [&](const char* name, const std::string& text) {
        root.write("sys/devices/system/cpu/cpu" + std::to_string(i) + '/' + name, text + '\n');
      };
      give("topology/core_id", std::to_string(i));
      give("topology/physical_package_id", "0");
      give("topology/thread_siblings", std::to_string(1 << i));
      give("topology/core_siblings", "f");
      if (cores[i].capacity != 0) give("cpu_capacity", std::to_string(cores[i].capacity));
      give("cpufreq/cpuinfo_max_freq", std::to_string(cores[i].mhz) + "000");
      if (in_sysfs)
        give("regs/identification/midr_el1",
             std::string("0x00000000412f") + cores[i].part + std::to_string(i));
      cpuinfo += "processor\t: " + std::to_string(i) + "\nCPU implementer\t: 0x41\nCPU part\t: 0x" +
                 cores[i].part + "\n\n";
    }
    root.write("proc/cpuinfo", in_sysfs ? "" : cpuinfo);
    std::string kinds;
    const Json hardware = info({"--root", root.path()});
    for (const Json& cpu : hardware["cpus"]) kinds += cpu["kind"].dump();
    return kinds;
  };
  // Cortex-A55 and A76. The little cores have the higher clock in the second.
  EXPECT_EQ(kinds_of({{"d05", 0, 2000}, {"d05", 0, 2000}, {"d0b", 0, 2050}, {"d0b", 0, 2050}}, false),
            "1100");
  EXPECT_EQ(
      kinds_of({{"d05", 446, 2000}, {"d0b", 1024, 1900}, {"d05", 446, 2000}, {"d0b", 1002, 1860}}, true),
      "1010");
  EXPECT_EQ(kinds_of({{"d05", 0, 2000}, {"d0b", 0, 2000}, {"d05", 0, 2000}, {"d0b", 0, 2000}}, true), "0101");
  EXPECT_EQ(
      kinds_of({{"d03", 512, 1800}, {"d03", 512, 1800}, {"d03", 1024, 1800}, {"d03", 1024, 1800}}, true),
      "1100");
}

TEST(Placement, NoThreadRunsOnAnIsolatedCpu) {
  const std::vector<int> cpus = allowed_cpus();
  if (cpus.size() < 2) GTEST_SKIP() << "it takes two CPUs";
  for (const char* file : {"isolated", "nohz_full"}) {
    const Scratch root;
    root.write(std::string("sys/devices/system/cpu/") + file, std::to_string(cpus[0]) + '\n');
    root.write("sys/class/thermal/thermal_zone0/temp", "1000\n");
    RunningEngine engine({"--root", root.path()}, "[source.thermal]\nperiod = '10ms'");
    engine.next("thermal.temp");
    EXPECT_EQ(engine.reader().hardware().sampler_cpu, cpus[1]);
    for (const auto& thread :
         std::filesystem::directory_iterator("/proc/" + std::to_string(engine.process().pid()) + "/task")) {
      // A sanitizer starts a thread before main.
      if (SANITIZED && !contents(thread.path() / "comm").starts_with("hwtap-")) continue;
      EXPECT_THAT(allowed_cpus(std::stoi(thread.path().filename())), Not(testing::Contains(cpus[0])))
          << contents(thread.path() / "comm");
    }
  }
}

TEST(Placement, ACpuOutsideTheAllowedSetListsIt) {
  const std::string own = std::to_string(allowed_cpus().back());
  EXPECT_TRUE(refused(run({"taskset", "-c", own, HWTAP, "info", "--cpu", "4000"}), 2,
                      {"CPU 4000", "allowed CPUs, " + own}));
}

}  // namespace
}  // namespace hwtap::test
