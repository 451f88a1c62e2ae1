/* Keeps each CPU's time by mode, its switches, its waits and its interrupts in an array that the engine maps.
 */
#include "engine/bpf/kernel_types.h"
#include "engine/bpf/layouts.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1); /* the engine makes it one for each CPU */
  __type(key, __u32);
  __type(value, struct hwtap_cpu_counters);
} counters SEC(".maps");

static __always_inline bool is_running(hwtap_stopwatch watch) { return (watch & 1) != 0; }

static __always_inline void start(volatile hwtap_stopwatch* watch, __s64 now_ns) {
  const hwtap_stopwatch was = *watch;
  if (!is_running(was)) *watch = was - 2 * now_ns + 1;
}

static __always_inline void stop(volatile hwtap_stopwatch* watch, __s64 now_ns) {
  const hwtap_stopwatch was = *watch;
  if (is_running(was)) *watch = was + 2 * now_ns - 1;
}

static __always_inline struct hwtap_cpu_counters* own_row(void) {
  const __u32 cpu = bpf_get_smp_processor_id();
  return bpf_map_lookup_elem(&counters, &cpu);
}

/* Begins the row, if the CPU has had no event yet. Interrupts must be off. */
static __always_inline void begin_row(struct hwtap_cpu_counters* row, __s64 now_ns) {
  if (row->began_ns != 0) return;
  struct task_struct* task = bpf_get_current_task_btf();
  if (task->pid == 0) start(&row->idle, now_ns);
  row->has_wait_time = has_run_queues(task) && bpf_core_field_exists(task->sched_info);
  row->began_ns = now_ns;
}

/* The engine runs this on each CPU, since an idle one may have no event for seconds. */
SEC("raw_tp")
int greet(void* unused) {
  struct hwtap_cpu_counters* row = own_row();
  if (row) begin_row(row, bpf_ktime_get_ns());
  return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool is_preempted, struct task_struct* last, struct task_struct* next) {
  struct hwtap_cpu_counters* row = own_row();
  if (!row) return 0;
  // From one task to another the mode stays as it is, which spares most switches a reading of the clock. Only
  // a real-time kernel switches within a softirq.
  if (row->began_ns == 0 || last->pid == 0 || next->pid == 0 || is_running(row->softirq[0])) {
    const __s64 now_ns = bpf_ktime_get_ns();
    begin_row(row, now_ns);
    stop(&row->softirq[0], now_ns);
    if (next->pid == 0) {
      start(&row->idle, now_ns);
    } else {
      stop(&row->idle, now_ns);
    }
  }
  ++row->switches;
  if (has_run_queues(next) && bpf_core_field_exists(next->sched_info) && next->sched_info.last_queued != 0) {
    const __s64 waited_ns = next->se.cfs_rq->rq->clock - next->sched_info.last_queued;
    if (next->pid != 0 && waited_ns > 0) row->wait_ns += waited_ns;
  }
  return 0;
}

/* The engine attaches these two to the tracepoints of devices' interrupts, and to those of x86's own vectors.
 */
SEC("raw_tp")
int on_interrupt(void* unused) {
  struct hwtap_cpu_counters* row = own_row();
  if (!row) return 0;
  const __s64 now_ns = bpf_ktime_get_ns();
  begin_row(row, now_ns);
  if (is_running(row->softirq[0] | row->softirq[1])) {
    start(&row->interrupt[2], now_ns);
  } else if (is_running(row->idle)) {
    start(&row->interrupt[1], now_ns);
  } else {
    start(&row->interrupt[0], now_ns);
  }
  ++row->interrupts;
  return 0;
}

SEC("raw_tp")
int after_interrupt(void* unused) {
  struct hwtap_cpu_counters* row = own_row();
  if (!row) return 0;
  const __s64 now_ns = bpf_ktime_get_ns();
  for (int i = 0; i < 3; ++i) stop(&row->interrupt[i], now_ns);
  return 0;
}

SEC("raw_tp/softirq_entry")
int on_softirq(void* unused) {
  struct hwtap_cpu_counters* row = own_row();
  if (!row || row->began_ns == 0) return 0;
  if (is_running(row->idle)) {
    start(&row->softirq[1], bpf_ktime_get_ns());
  } else {
    start(&row->softirq[0], bpf_ktime_get_ns());
  }
  return 0;
}

SEC("raw_tp/softirq_exit")
int after_softirq(void* unused) {
  struct hwtap_cpu_counters* row = own_row();
  if (!row) return 0;
  const __s64 now_ns = bpf_ktime_get_ns();
  for (int i = 0; i < 2; ++i) stop(&row->softirq[i], now_ns);
  return 0;
}
