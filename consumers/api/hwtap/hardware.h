/* The description of a machine, as hwtap_describe_hardware gives it. Include hwtap.h.
 *
 * Names and meanings are those of PAPI_hw_info_t. Counts are of what was online when the engine
 * started; where sockets, nodes or cores differ, a count for each is that of the largest.
 * A number that is unknown is HWTAP_UNKNOWN, and text that is unknown is empty. */
#ifndef HWTAP_HARDWARE_H
#define HWTAP_HARDWARE_H

#include <stddef.h>
#include <stdint.h>

enum { HWTAP_UNKNOWN = -1, HWTAP_FULLY_ASSOCIATIVE = 32767 };

/* What a cache or a TLB holds. */
enum { HWTAP_INSTRUCTIONS = 1, HWTAP_DATA = 2, HWTAP_UNIFIED = 3 };

/* One for each size that a level and type has. */
typedef struct hwtap_cache {
  size_t size;
  int level; /* from 1 */
  int type;
  int64_t bytes; /* of one instance */
  int line_size;
  int num_lines;
  int associativity;
  int instances;
} hwtap_cache;

typedef struct hwtap_tlb {
  size_t size;
  int level;
  int type;
  int64_t page_size;
  int num_entries;
  int associativity;
} hwtap_tlb;

typedef struct hwtap_core_kind {
  size_t size;
  int cores;
  int cpus;
  int threads; /* for each core */
  int max_mhz;
} hwtap_core_kind;

typedef struct hwtap_cpu {
  size_t size;
  int cpu;    /* the kernel's number */
  int core;   /* from 0, across the machine */
  int socket; /* from 0 */
  int node;   /* the kernel's number */
  int kind;   /* an index in core_kinds */
  int isolated;
  int nohz_full;
} hwtap_cpu;

typedef struct hwtap_device {
  size_t size;
  const char* kind;  /* "gpu", "nic" or "fpga" */
  const char* pci;   /* "0000:3b:00.0" */
  const char* names; /* the kernel's, with spaces between: "ib0 mlx5_0" */
  int node;
} hwtap_device;

/* Set `size` to sizeof(hwtap_hardware) before the call. What it points to lasts until hwtap_close. */
typedef struct hwtap_hardware {
  size_t size;
  int ncpu;    /* CPUs for each NUMA node */
  int threads; /* for each core */
  int cores;   /* for each socket */
  int sockets;
  int nnodes; /* with those that have memory and no CPU */
  int totalcpus;
  int totalcores;
  int vendor; /* PAPI_VENDOR_... */
  const char* vendor_string;
  const char* model_string;
  int model;
  float revision;
  int cpuid_family;
  int cpuid_model;
  int cpuid_stepping;
  int cpu_max_mhz;
  int cpu_min_mhz;
  float mhz; /* the first CPU's clock when the engine started */
  int clock_mhz;
  int virtualized;
  const char* virtual_vendor_string;
  const char* virtual_vendor_version;

  int levels; /* the deepest cache or TLB */
  int sampler_cpu;
  const char* background_cpus; /* of the engine's other threads: "0-3,8" */

  size_t cache_count;
  const hwtap_cache* const* caches;
  size_t tlb_count;
  const hwtap_tlb* const* tlbs;
  size_t core_kind_count;
  const hwtap_core_kind* const* core_kinds; /* the fastest first */
  size_t cpu_count;
  const hwtap_cpu* const* cpus;
  size_t device_count;
  const hwtap_device* const* devices;
} hwtap_hardware;

#endif
