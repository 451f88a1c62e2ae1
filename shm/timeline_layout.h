/* The CPUs' timeline: an array that BPF programs write and one reader maps. It is C, since both include it.
 *
 *   | header | CPU 0: current task, then `slots` records | CPU 1: the same | ...
 *
 * Each part is one record long. A CPU overwrites its oldest records, and never waits for the reader. Times
 * are CLOCK_MONOTONIC of the initial time namespace. Ids are those of the reader's pid namespace, and 0
 * outside it. */
#pragma once

#include <linux/types.h>

#define HWTAP_TIMELINE_MAGIC 0x314e4c5450415448ULL /* "HTAPTLN1" */

/* A record is written as its span ends. */
enum {
  HWTAP_TIMELINE_RAN = 1,         /* `code` says how it left the CPU; `number` counts the task's switches */
  HWTAP_TIMELINE_WAKING = 2,      /* the task is the waker; `number` is the thread that it woke */
  HWTAP_TIMELINE_INTERRUPT = 3,   /* `name` is its handler's, or else `code` is its vector on x86 */
  HWTAP_TIMELINE_SOFTIRQ = 4,     /* `code` is its number */
  HWTAP_TIMELINE_SHOOTDOWN = 5,   /* an interrupt that flushed the TLB; the task is its sender, if known */
  HWTAP_TIMELINE_SYSTEM_CALL = 6, /* `code` is its number. Only the reader and its descendants have these */
  HWTAP_TIMELINE_PAGE_FAULT = 7,  /* the same */
  HWTAP_TIMELINE_STOLEN = 8,      /* a hypervisor took `number` nanoseconds, somewhere in the span */
  HWTAP_TIMELINE_MOVED = 9,       /* the thread `number` went to the queue of the CPU `code` */
};

/* How a task left its CPU. */
enum {
  HWTAP_TIMELINE_PREEMPTED = 1,
  HWTAP_TIMELINE_SLEPT = 2,
  HWTAP_TIMELINE_UNINTERRUPTIBLE = 3,
  HWTAP_TIMELINE_IO_WAIT = 4,
  HWTAP_TIMELINE_THROTTLED = 5,
};

enum {
  HWTAP_TIMELINE_IDLE = 1,
  HWTAP_TIMELINE_OTHER_USERS = 2,   /* it has no name and no ids, unless the reader may see them */
  HWTAP_TIMELINE_BY_INTERRUPT = 4,  /* a waker that is no task, and is described as an interrupt is */
  HWTAP_TIMELINE_BY_SOFTIRQ = 8,    /* the same, as a softirq is */
  HWTAP_TIMELINE_OPENING = 16,      /* a call or fault that its thread left the CPU in, and so has no end */
  HWTAP_TIMELINE_UNTRACED = 16,     /* of a run: it had calls or faults, but is no descendant of the reader */
  HWTAP_TIMELINE_CLOSING = 32,      /* the end of such a one */
  HWTAP_TIMELINE_BRIEF = 64,        /* several brief calls, given as one of their total length */
  HWTAP_TIMELINE_QUOTA_SPENT = 128, /* a waking whose thread must first wait for its group's quota */
};

struct hwtap_timeline_record {
  __u32
      stamp; /* its place in its CPU's sequence, from 1, stored last. In a current task, odd while written */
  __u8 kind;
  __u8 flags;
  __u16 code;
  __u64 begin_ns;
  __u64 end_ns;
  __u32 tid;
  __u32 pid;
  __u32 uid;
  __u32 number;
  char name[16];
  __u64 head; /* only in a current task: how many records its CPU has begun */
};

struct hwtap_timeline_header {
  __u64 magic;
  __u32 cpus;
  __u32 slots; /* a power of two */
  __u64 began_ns;
  __u32 has_page_faults; /* 0 if the kernel has no hook for them */
};
