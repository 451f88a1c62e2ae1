/* What the engine and its BPF programs share, beyond shm/timeline_layout.h. */
#pragma once

#include <linux/types.h>

/* A total of time in one word, so that it is read whole with no lock. While it stands it is the total times
 * two. While it runs it is one more than twice the total less the time at which it began, so a reader adds
 * the time. */
typedef __s64 hwtap_stopwatch;

/* One CPU's counters, which only that CPU writes. An interrupt can break into the hook of a softirq, so no
 * two kinds of hook write one word. Instead each time includes those that break into it, and the reader
 * subtracts. */
struct hwtap_cpu_counters {
  hwtap_stopwatch idle;
  hwtap_stopwatch softirq[2];   /* over a task, and over idle */
  hwtap_stopwatch interrupt[3]; /* over a task, over idle, and over a softirq */
  __u64 switches;
  __u64 wait_ns;
  __u64 interrupts;
  __u64 began_ns;      /* 0 until the CPU's first event tells whether it is idle */
  __u64 has_wait_time; /* 0 if the kernel keeps none */
  __u64 padding[5];    /* to two cache lines */
};

/* Fixed as the timeline's programs are loaded. Namespaces are given by their inodes. */
struct hwtap_timeline_settings {
  __u32 slots;
  __u32 reader_pid; /* in the engine's namespace */
  __u32 reader_uid;
  __u32 reader_namespace;
  __u32 engine_namespace;
  __u32 sees_other_users;
};
