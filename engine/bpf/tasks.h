/* What the timeline's programs say of a task, for one reader. */
#pragma once

#include "engine/bpf/kernel_types.h"
#include "engine/bpf/layouts.h"
#include "shm/timeline_layout.h"

const volatile struct hwtap_timeline_settings settings = {};

#define DEEPEST_NAMESPACE 8
#define MOST_GENERATIONS 32

/* The number that a pid has in a namespace, or 0. It is global, so that the verifier goes through it only
 * once. */
__noinline __u32 number_in(__u64 address, __u32 inode) {
  struct pid* pid = (struct pid*)address; /* NOLINT(performance-no-int-to-ptr) */
  const __u32 deepest = BPF_CORE_READ(pid, level);
  for (__u32 level = 0; level < DEEPEST_NAMESPACE && level <= deepest; ++level) {
    struct upid* one = (void*)&pid->numbers[0] + level * bpf_core_type_size(struct upid);
    if (BPF_CORE_READ(one, ns, ns.inum) == inode) return BPF_CORE_READ(one, nr);
  }
  return 0;
}

static __always_inline __u64 pid_of(struct task_struct* task) {
  __u64 address = 0;
  bpf_core_read(&address, sizeof address, &task->thread_pid);
  return address;
}

static __always_inline __u32 thread_id(struct task_struct* task, __u32 inode) {
  return inode == PROC_PID_INIT_INO ? task->pid : number_in(pid_of(task), inode);
}

static __always_inline __u32 process_id(struct task_struct* task, __u32 inode) {
  return inode == PROC_PID_INIT_INO ? task->tgid : number_in(pid_of(task->group_leader), inode);
}

static __always_inline bool is_other_users(struct task_struct* task) {
  return task->real_cred->uid.val != settings.reader_uid && (task->flags & PF_KTHREAD) == 0;
}

static __always_inline bool is_hidden(struct task_struct* task) {
  return !settings.sees_other_users && is_other_users(task);
}

/* Fills in the record's flags, ids and name. What the reader may not see is never written. */
static __always_inline void describe_task(struct hwtap_timeline_record* record, struct task_struct* task) {
  if (task->pid == 0 || is_hidden(task)) {
    record->flags = task->pid == 0 ? HWTAP_TIMELINE_IDLE : HWTAP_TIMELINE_OTHER_USERS;
    record->tid = record->pid = record->uid = record->number = 0;
    __builtin_memset(record->name, 0, sizeof record->name);
    return;
  }
  record->flags = is_other_users(task) ? HWTAP_TIMELINE_OTHER_USERS : 0;
  record->tid = thread_id(task, settings.reader_namespace);
  record->pid = process_id(task, settings.reader_namespace);
  record->uid = task->real_cred->uid.val;
  record->number = task->nvcsw + task->nivcsw;
  const __u64* name = (const __u64*)task->comm;
  ((__u64*)record->name)[0] = name[0];
  ((__u64*)record->name)[1] = name[1];
}

/* Whether the current task is the reader or its descendant. A run's orphans become its reader's children. */
__noinline int is_readers(void) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (is_hidden(task)) return false;
  for (int i = 0; i < MOST_GENERATIONS; ++i) {
    if (process_id(task, settings.engine_namespace) == settings.reader_pid) return true;
    if (task->tgid <= 2) break;
    task = task->real_parent;
  }
  return false;
}

static __always_inline bool is_throttled(struct task_struct* task) {
  return has_run_queues(task) && bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
         task->se.cfs_rq->throttle_count > 0;
}

static __always_inline __u16 way_of_leaving(struct task_struct* task, bool is_preempted) {
  const unsigned int state = task->__state;
  if (is_preempted || state == 0)
    return is_throttled(task) ? HWTAP_TIMELINE_THROTTLED : HWTAP_TIMELINE_PREEMPTED;
  if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait)) return HWTAP_TIMELINE_IO_WAIT;
  return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
             ? HWTAP_TIMELINE_UNINTERRUPTIBLE
             : HWTAP_TIMELINE_SLEPT;
}
