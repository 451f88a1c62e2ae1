/* The few members of the kernel's structures that the programs read. libbpf finds their real places by name,
 * in the running kernel's BTF. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
/* These need the types above. */
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* The kernel lets only programs with a licence that is compatible with the GPL read its structures. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* From linux/sched.h, linux/mm_types.h, linux/interrupt.h, asm/signal.h and linux/proc_ns.h. */
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define PF_KTHREAD 0x00200000
#define FAULT_FLAG_USER 0x40
#define TLB_REMOTE_SHOOTDOWN 1
#define TLB_REMOTE_SEND_IPI 4
#define NET_RX_SOFTIRQ 3
#define SIGBUS 7
#define SIGSEGV 11
#define PROC_PID_INIT_INO 0xEFFFFFFCU

typedef struct {
  __u32 val;
} kuid_t;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rq {
  __u64 clock;
  __u64 prev_steal_time_rq;
};

struct cfs_rq {
  struct rq* rq;
  int throttle_count;
};

struct sched_entity {
  struct cfs_rq* cfs_rq;
};

struct sched_info {
  unsigned long long last_queued;
};

struct cred {
  kuid_t uid;
};

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct task_struct {
  unsigned int __state; /* NOLINT(clang-diagnostic-reserved-identifier): the kernel's name */
  unsigned int flags;
  struct sched_entity se;
  struct sched_info sched_info;
  unsigned int in_iowait : 1;
  int pid;
  int tgid;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long nvcsw;
  unsigned long nivcsw;
  const struct cred* real_cred;
  char comm[16];
};

struct irqaction {
  const char* name;
};

struct hrtimer {
  __s64 _softexpires;
};

#pragma clang attribute pop

/* A task leads to its CPU's run queue only in a kernel that schedules groups, as every distribution's does.
 */
static __always_inline bool has_run_queues(struct task_struct* task) {
  return bpf_core_field_exists(task->se.cfs_rq);
}
