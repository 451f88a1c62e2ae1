// The CPUs, their kinds and their caches, from hwloc.
#include <hwloc.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "engine/hardware/parts.hpp"

namespace hwtap::engine {
namespace {

using shm::Hardware;
using shm::kUnknown;
using Number = Hardware::Number;

// NOLINTBEGIN(concurrency-mt-unsafe): this process has one thread
void set_environment(const Root& root) {
  // A launcher's own settings could name another machine's topology.
  clearenv();
  if (!root.live()) setenv("HWLOC_FSROOT", (root / "").c_str(), 1);
  // The x86 component would run on every CPU in turn, isolated ones too, and describe this machine under any
  // root.
  setenv("HWLOC_COMPONENTS", "linux,stop", 1);
  setenv("HWLOC_PLUGINS_PATH", "/dev/null", 1);
  setenv("HWLOC_KEEP_NVIDIA_GPU_NUMA_NODES", "1", 1);
  setenv("HWLOC_HIDE_ERRORS", "2", 1);
}
// NOLINTEND(concurrency-mt-unsafe)

Number known_if_positive(std::int64_t number) { return number > 0 ? number : kUnknown; }

class Topology {
 public:
  explicit Topology(hwloc_topology_t topology) : topology_(topology) {}

  std::vector<hwloc_obj_t> all(hwloc_obj_type_t type) const {
    std::vector<hwloc_obj_t> found;
    for (hwloc_obj_t one = nullptr; (one = hwloc_get_next_obj_by_type(topology_, type, one)) != nullptr;)
      found.push_back(one);
    return found;
  }

  Number count(hwloc_obj_type_t type) const { return known_if_positive(std::ssize(all(type))); }

  // The most objects of type `inner` that any one `outer` holds. Sockets and cores need not be alike.
  Number most(hwloc_obj_type_t inner, hwloc_obj_type_t outer) const {
    int most = 0;
    for (hwloc_obj_t one : all(outer)) {
      most = std::max(most, hwloc_get_nbobjs_inside_cpuset_by_type(topology_, one->cpuset, inner));
    }
    return known_if_positive(most);
  }

  hwloc_obj_t above(hwloc_obj_t cpu, hwloc_obj_type_t type) const {
    return hwloc_get_ancestor_obj_by_type(topology_, type, cpu);
  }

  Number index_above(hwloc_obj_t cpu, hwloc_obj_type_t type) const {
    return above(cpu, type) == nullptr ? kUnknown : above(cpu, type)->logical_index;
  }

  // hwloc's rank of the CPU's kind, with 0 for the fastest.
  int rank_of(hwloc_obj_t cpu) const {
    return hwloc_cpukinds_get_nr(topology_, 0) - 1 - hwloc_cpukinds_get_by_cpuset(topology_, cpu->cpuset, 0);
  }

 private:
  hwloc_topology_t topology_;
};

// hwloc gives a node of memory alone the CPUs that are near it, so a CPU may be in several nodes. The
// kernel's link from the CPU to its node decides, or else the lowest number.
Number node_of(const Root& root, const std::vector<hwloc_obj_t>& nodes, hwloc_obj_t cpu) {
  Number found = kUnknown;
  for (hwloc_obj_t node : nodes) {
    if (hwloc_bitmap_isset(node->cpuset, cpu->os_index) == 0) continue;
    if (present(cpu_directory(root, cpu->os_index) / ("node" + std::to_string(node->os_index))))
      return node->os_index;
    if (found == kUnknown || node->os_index < found) found = node->os_index;
  }
  return found;
}

// What tells one kind of core from another.
struct CoreTraits {
  hwloc_obj_t cpu;
  std::uint64_t design;  // 0 if it is not known
  Number capacity;       // the scheduler's measure of its speed
  Number mhz;
  int rank;
  std::uint64_t l1_bytes;
  std::uint64_t l2_bytes;
};

// Each CPU's traits, with the fastest CPUs first.
std::vector<CoreTraits> traits_of(const Root& root, const Topology& topology,
                                  const std::vector<hwloc_obj_t>& cpus) {
  std::vector<unsigned> numbers(cpus.size());
  std::ranges::transform(cpus, numbers.begin(), &hwloc_obj::os_index);
  std::map<unsigned, std::uint64_t> designs = arm_designs(root, numbers);
  std::vector<CoreTraits> all;
  for (hwloc_obj_t cpu : cpus) {
    const auto size = [&](hwloc_obj_type_t type) {
      return topology.above(cpu, type) == nullptr ? 0 : topology.above(cpu, type)->attr->cache.size;
    };
    const Path directory = cpu_directory(root, cpu->os_index);
    all.push_back({cpu, designs[cpu->os_index], number_or_unknown(text_of(directory / "cpu_capacity")),
                   megahertz_in(directory / "cpufreq/cpuinfo_max_freq"), topology.rank_of(cpu),
                   size(HWLOC_OBJ_L1CACHE), size(HWLOC_OBJ_L2CACHE)});
  }
  std::ranges::stable_sort(
      all, {}, [](const CoreTraits& one) { return std::tuple(-one.capacity, one.rank, ~one.l1_bytes); });
  return all;
}

// hwloc also separates cores of one design when some boost a little higher. Here such cores are one kind.
bool is_of_kind(const CoreTraits& core, const CoreTraits& fastest) {
  if (std::tie(core.design, core.l1_bytes, core.l2_bytes) !=
      std::tie(fastest.design, fastest.l1_bytes, fastest.l2_bytes))
    return false;
  const bool has_capacities = core.capacity > 0 && fastest.capacity > 0;
  if (has_capacities && 100 * core.capacity < 88 * fastest.capacity) return false;
  if (core.rank == fastest.rank) return true;
  return core.mhz > 0 ? 100 * core.mhz > 85 * fastest.mhz : has_capacities;
}

// Fills in the hardware's CPUs and kinds of core, and sorts `cpus` with the fastest first.
void sort_into_kinds(const Root& root, const Topology& topology, std::vector<hwloc_obj_t>& cpus,
                     Hardware& hardware) {
  const std::vector<hwloc_obj_t> nodes = topology.all(HWLOC_OBJ_NUMANODE);
  std::map<Number, Number> threads_of_core;
  std::vector<CoreTraits> fastest_of_kind;
  for (const CoreTraits& traits : traits_of(root, topology, std::exchange(cpus, {}))) {
    hwloc_obj_t cpu = cpus.emplace_back(traits.cpu);
    const auto is_like = [&](const CoreTraits& fastest) { return is_of_kind(traits, fastest); };
    const Number index = std::ranges::find_if(fastest_of_kind, is_like) - fastest_of_kind.begin();
    if (index == std::ssize(fastest_of_kind)) {
      fastest_of_kind.push_back(traits);
      hardware.core_kinds.push_back({.cpus = 0});
    }
    Hardware::CoreKind& kind = hardware.core_kinds[index];
    const Number core = topology.index_above(cpu, HWLOC_OBJ_CORE);
    ++kind.cpus;
    kind.max_mhz = std::max(kind.max_mhz, traits.mhz);
    if (core != kUnknown) {
      if (++threads_of_core[core] == 1) kind.cores = std::max<Number>(kind.cores, 0) + 1;
      kind.threads = std::max(kind.threads, threads_of_core[core]);
    }
    hardware.cpus.push_back({.cpu = cpu->os_index,
                             .core = core,
                             .socket = topology.index_above(cpu, HWLOC_OBJ_PACKAGE),
                             .node = node_of(root, nodes, cpu),
                             .kind = index});
  }
  std::ranges::sort(hardware.cpus, {}, &Hardware::Cpu::cpu);
}

Hardware::Cache cache_of(const hwloc_obj_attr_u::hwloc_cache_attr_s& cache) {
  return {.level = cache.depth,
          .type = cache.type == HWLOC_OBJ_CACHE_UNIFIED ? shm::kUnified
                  : cache.type == HWLOC_OBJ_CACHE_DATA  ? shm::kData
                                                        : shm::kInstructions,
          .size = known_if_positive(static_cast<Number>(cache.size)),
          .line_size = known_if_positive(cache.linesize),
          .associativity =
              cache.associativity < 0 ? shm::kFullyAssociative : known_if_positive(cache.associativity),
          .instances = 0};
}

// `cpus` has the fastest first, so within each level the fastest cores' caches come first.
void list_caches(const std::vector<hwloc_obj_t>& cpus, std::vector<Hardware::Cache>& caches) {
  std::set<hwloc_obj_t> seen;
  const auto form = [](const Hardware::Cache& one) {
    return std::tie(one.level, one.type, one.size, one.line_size, one.associativity);
  };
  for (hwloc_obj_t above : cpus) {
    for (; above != nullptr; above = above->parent) {
      if (hwloc_obj_type_is_cache(above->type) == 0 || !seen.insert(above).second) continue;
      const Hardware::Cache cache = cache_of(above->attr->cache);
      if (std::ranges::count(caches, form(cache), form) == 0) caches.push_back(cache);
      ++std::ranges::find(caches, form(cache), form)->instances;
    }
  }
  std::ranges::stable_sort(caches, {},
                           [](const Hardware::Cache& one) { return std::pair(one.level, -one.type); });
}

}  // namespace

Hardware load_topology(const Root& root) {
  set_environment(root);
  Hardware hardware;
  hwloc_topology_t loaded = nullptr;
  if (hwloc_topology_init(&loaded) != 0) return hardware;
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(loaded,
                                                                                 hwloc_topology_destroy);
  // Describe the whole machine, and not only this process's cpuset.
  hwloc_topology_set_flags(loaded, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_icache_types_filter(loaded, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(loaded) != 0) return hardware;
  const Topology topology(loaded);
  hardware.totalcpus = topology.count(HWLOC_OBJ_PU);
  hardware.totalcores = topology.count(HWLOC_OBJ_CORE);
  hardware.sockets = topology.count(HWLOC_OBJ_PACKAGE);
  hardware.nnodes = topology.count(HWLOC_OBJ_NUMANODE);
  hardware.threads = topology.most(HWLOC_OBJ_PU, HWLOC_OBJ_CORE);
  hardware.cores = topology.most(HWLOC_OBJ_CORE, HWLOC_OBJ_PACKAGE);
  std::vector<hwloc_obj_t> cpus = topology.all(HWLOC_OBJ_PU);
  sort_into_kinds(root, topology, cpus, hardware);
  list_caches(cpus, hardware.caches);
  return hardware;
}

}  // namespace hwtap::engine
