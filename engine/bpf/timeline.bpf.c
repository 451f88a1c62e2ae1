/* Writes each CPU's timeline, as shm/timeline_layout.h describes it, for one reader. */
#include "engine/bpf/tasks.h"

/* A system call that is shorter than this has no record of its own. */
#define BRIEF_CALL_NS 2000

/* The hooks miss a call's way into the kernel and out of it. So a call that begins this soon after another
 * has ended is taken to begin then. */
#define CROSSING_NS 1000

/* With no interrupt for this long, a packet was sent by the task that is running. */
#define QUIET_NS 200000

/* An interrupt takes its CPU well before its handler starts, above all in a virtual machine. Where the moment
 * at which it was raised is known, and is no longer ago than this, its record begins there. */
#define LONGEST_DELIVERY_NS 20000

/* A shootdown is put down to a sender of no longer ago than this. */
#define LONGEST_SHOOTDOWN_NS 1000000

#define SENDERS 256

typedef struct hwtap_timeline_record record_t;

enum { NOT_YET_KNOWN = 0, READERS = 1, STRANGERS = 2 };

/* What is under way on a CPU. A time of 0 means that nothing of that kind is. */
struct cpu_state {
  __u64 call_ns;
  __u64 returned_ns;    /* of the last call */
  __u64 interrupted_ns; /* when the last interrupt ended */
  __u64 fault_ns;
  __u64 softirq_ns;
  __u64 brief_calls_ns; /* that have no record yet */
  __u16 call;
  __u16 softirq;
  __u8 whose; /* the current task is */
  bool is_timer;
  __u64 stolen_ns;
  __u64 stolen_by_ns; /* when that was read */
  record_t interrupt;
};

struct sender {
  __u32 process; /* in the initial namespace */
  record_t record;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1); /* the engine gives it its size */
  __type(key, __u32);
  __type(value, record_t);
} timeline SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cpu_state);
} states SEC(".maps");

/* The latest sender of a shootdown in each process, by a hash of the process. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, SENDERS);
  __type(key, __u32);
  __type(value, struct sender);
} senders SEC(".maps");

static __always_inline struct cpu_state* own_state(void) {
  const __u32 only = 0;
  return bpf_map_lookup_elem(&states, &only);
}

static __always_inline __u32 own_place(void) { return 1 + bpf_get_smp_processor_id() * (settings.slots + 1); }

static __always_inline record_t* record_at(__u32 place) { return bpf_map_lookup_elem(&timeline, &place); }

/* Stores a stamp after all that came before it, and before all that follows. */
static __always_inline void set_stamp(record_t* record, __u32 stamp) {
#ifdef HWTAP_STORES_ARE_ORDERED
  asm volatile("" ::: "memory");
  *(volatile __u32*)&record->stamp = stamp;
  asm volatile("" ::: "memory");
#else
  __sync_lock_test_and_set(&record->stamp, stamp);
#endif
}

/* Takes the CPU's next slot, atomically, since an interrupt's hook can break into any other. */
static __always_inline record_t* begin_record(__u32* stamp) {
  const __u32 place = own_place();
  record_t* current = record_at(place);
  if (!current) return 0;
  const __u64 number = __sync_fetch_and_add(&current->head, 1);
  *stamp = number + 1;
  return record_at(place + 1 + (number & (settings.slots - 1)));
}

static __always_inline void publish(const record_t* draft) {
  __u32 stamp = 0;
  record_t* record = begin_record(&stamp);
  if (!record) return;
  record->kind = draft->kind;
  record->flags = draft->flags;
  record->code = draft->code;
  __builtin_memcpy(&record->begin_ns, &draft->begin_ns,
                   __builtin_offsetof(record_t, head) - __builtin_offsetof(record_t, begin_ns));
  set_stamp(record, stamp);
}

/* For a system call or a page fault of the current task. */
static __always_inline void publish_own(__u8 kind, __u8 flags, __u16 code, __u64 begin_ns, __u64 end_ns) {
  const record_t draft = {.kind = kind,
                          .flags = flags,
                          .code = code,
                          .begin_ns = begin_ns,
                          .end_ns = end_ns,
                          .tid = thread_id(bpf_get_current_task_btf(), settings.reader_namespace)};
  publish(&draft);
}

static __always_inline void set_current(record_t* current, struct task_struct* task, __u64 since_ns,
                                        bool is_stranger) {
  const __u32 stamp = current->stamp;
  set_stamp(current, stamp + 1);
  describe_task(current, task);
  if (is_stranger && current->tid != 0) current->flags |= HWTAP_TIMELINE_UNTRACED;
  current->kind = HWTAP_TIMELINE_RAN;
  current->begin_ns = since_ns;
  set_stamp(current, stamp + 2);
}

/* The scheduler learns of stolen time as it updates its clock: at a tick, or a switch. */
static __always_inline void note_stolen_time(struct cpu_state* state, struct task_struct* task,
                                             __u64 now_ns) {
  if (!has_run_queues(task) || !bpf_core_field_exists(task->se.cfs_rq->rq->prev_steal_time_rq)) return;
  const __u64 stolen_ns = task->se.cfs_rq->rq->prev_steal_time_rq;
  if (stolen_ns > state->stolen_ns && state->stolen_by_ns != 0) {
    const __u64 more_ns = stolen_ns - state->stolen_ns;
    const record_t draft = {.kind = HWTAP_TIMELINE_STOLEN,
                            .begin_ns = state->stolen_by_ns,
                            .end_ns = now_ns,
                            .number = more_ns > 0xffffffff ? 0xffffffff : more_ns};
    publish(&draft);
  }
  state->stolen_ns = stolen_ns;
  state->stolen_by_ns = now_ns;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool is_preempted, struct task_struct* last, struct task_struct* next) {
  struct cpu_state* state = own_state();
  record_t* current = record_at(own_place());
  if (!state || !current) return 0;
  const __u64 now_ns = bpf_ktime_get_ns();
  if (state->call_ns != 0)
    publish_own(HWTAP_TIMELINE_SYSTEM_CALL, HWTAP_TIMELINE_OPENING, state->call, state->call_ns, now_ns);
  if (state->fault_ns != 0)
    publish_own(HWTAP_TIMELINE_PAGE_FAULT, HWTAP_TIMELINE_OPENING, 0, state->fault_ns, now_ns);
  state->call_ns = state->returned_ns = state->fault_ns = state->softirq_ns = state->brief_calls_ns = 0;
  const bool was_stranger = state->whose == STRANGERS;
  state->whose = NOT_YET_KNOWN;
  if (last->pid == 0) note_stolen_time(state, next, now_ns);

  __u32 stamp = 0;
  record_t* record = begin_record(&stamp);
  if (!record) return 0;
  describe_task(record, last);
  if (was_stranger && record->tid != 0) record->flags |= HWTAP_TIMELINE_UNTRACED;
  record->kind = HWTAP_TIMELINE_RAN;
  record->code = record->tid == 0 ? 0 : way_of_leaving(last, is_preempted);
  record->begin_ns = current->begin_ns;
  record->end_ns = now_ns;
  set_stamp(record, stamp);
  set_current(current, next, now_ns, false);
  return 0;
}

/* A packet to this host is received in a softirq, within its sender's own call. */
static __always_inline bool is_local_packet(const struct cpu_state* state) {
  return state->softirq == NET_RX_SOFTIRQ && state->softirq_ns - state->interrupted_ns > QUIET_NS &&
         state->softirq_ns > state->interrupted_ns && (bpf_get_current_task_btf()->flags & PF_KTHREAD) == 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct* woken) {
  struct cpu_state* state = own_state();
  if (!state || is_hidden(woken)) return 0;
  record_t draft = {};
  if (state->interrupt.begin_ns != 0) {
    draft.flags = HWTAP_TIMELINE_BY_INTERRUPT;
    draft.code = state->interrupt.code;
    __builtin_memcpy(draft.name, state->interrupt.name, sizeof draft.name);
  } else if (state->softirq_ns != 0 && !is_local_packet(state)) {
    draft.flags = HWTAP_TIMELINE_BY_SOFTIRQ;
    draft.code = state->softirq;
  } else {
    describe_task(&draft, bpf_get_current_task_btf());
  }
  if (is_throttled(woken)) draft.flags |= HWTAP_TIMELINE_QUOTA_SPENT;
  draft.kind = HWTAP_TIMELINE_WAKING;
  draft.number = thread_id(woken, settings.reader_namespace);
  draft.begin_ns = draft.end_ns = bpf_ktime_get_ns();
  publish(&draft);
  return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_move, struct task_struct* moved, int cpu) {
  if (is_hidden(moved)) return 0;
  record_t draft = {
      .kind = HWTAP_TIMELINE_MOVED, .code = cpu, .number = thread_id(moved, settings.reader_namespace)};
  draft.begin_ns = draft.end_ns = bpf_ktime_get_ns();
  publish(&draft);
  return 0;
}

static __always_inline void begin_interrupt(struct cpu_state* state, __u16 vector) {
  const record_t begun = {.kind = HWTAP_TIMELINE_INTERRUPT, .code = vector, .begin_ns = bpf_ktime_get_ns()};
  state->interrupt = begun;
  state->is_timer = false;
}

static __always_inline void date_from(record_t* interrupt, __u64 raised_ns) {
  if (interrupt->begin_ns - raised_ns <= LONGEST_DELIVERY_NS) interrupt->begin_ns = raised_ns;
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(on_device_interrupt, int number, struct irqaction* action) {
  struct cpu_state* state = own_state();
  if (!state) return 0;
  begin_interrupt(state, 0);
  bpf_probe_read_kernel_str(state->interrupt.name, sizeof state->interrupt.name, action->name);
  return 0;
}

/* The engine attaches this to the tracepoints of x86's own vectors. */
SEC("raw_tp")
int BPF_PROG(on_vector, int vector) {
  struct cpu_state* state = own_state();
  if (state) begin_interrupt(state, vector);
  return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_timer, struct hrtimer* timer) {
  struct cpu_state* state = own_state();
  if (!state || state->interrupt.begin_ns == 0 || state->is_timer) return 0;
  state->is_timer = true;
  date_from(&state->interrupt, timer->_softexpires);
  return 0;
}

/* The engine attaches this to the tracepoints at which all those interrupts end. */
SEC("raw_tp")
int after_interrupt(void* unused) {
  struct cpu_state* state = own_state();
  record_t* current = record_at(own_place());
  if (!state || !current || state->interrupt.begin_ns == 0) return 0;
  const __u64 now_ns = state->interrupted_ns = state->interrupt.end_ns = bpf_ktime_get_ns();
  publish(&state->interrupt);
  state->interrupt.begin_ns = 0;
  if (!state->is_timer) return 0;
  // A task that never leaves its CPU may have been there from the start, or have changed its name.
  struct task_struct* task = bpf_get_current_task_btf();
  set_current(current, task, current->begin_ns, state->whose == STRANGERS);
  if (task->pid != 0) note_stolen_time(state, task, now_ns);
  return 0;
}

SEC("raw_tp")
int BPF_PROG(on_tlb_flush, int reason) {
  if (reason != TLB_REMOTE_SEND_IPI && reason != TLB_REMOTE_SHOOTDOWN) return 0;
  struct cpu_state* state = own_state();
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 place = (__u32)task->tgid % SENDERS;
  struct sender* sender = bpf_map_lookup_elem(&senders, &place);
  if (!state || !sender) return 0;
  if (reason == TLB_REMOTE_SEND_IPI) {
    sender->process = task->tgid;
    describe_task(&sender->record, task);
    sender->record.begin_ns = bpf_ktime_get_ns();
    return 0;
  }
  record_t* interrupt = &state->interrupt;
  if (interrupt->begin_ns == 0 || interrupt->kind == HWTAP_TIMELINE_SHOOTDOWN) return 0;
  const __u64 begin_ns = interrupt->begin_ns;
  const __u64 sent_ns = sender->record.begin_ns;
  if (sender->process == task->tgid && (__s64)(begin_ns - sent_ns) <= LONGEST_SHOOTDOWN_NS) {
    const __u16 vector = interrupt->code;
    *interrupt = sender->record;
    interrupt->code = vector;
    interrupt->begin_ns = begin_ns;
    date_from(interrupt, sent_ns);
  }
  interrupt->kind = HWTAP_TIMELINE_SHOOTDOWN;
  return 0;
}

SEC("raw_tp/softirq_entry")
int BPF_PROG(on_softirq, unsigned int number) {
  struct cpu_state* state = own_state();
  if (!state) return 0;
  state->softirq = number;
  state->softirq_ns = bpf_ktime_get_ns();
  return 0;
}

SEC("raw_tp/softirq_exit")
int after_softirq(void* unused) {
  struct cpu_state* state = own_state();
  if (!state || state->softirq_ns == 0) return 0;
  const record_t draft = {.kind = HWTAP_TIMELINE_SOFTIRQ,
                          .code = state->softirq,
                          .begin_ns = state->softirq_ns,
                          .end_ns = bpf_ktime_get_ns()};
  state->softirq_ns = 0;
  publish(&draft);
  return 0;
}

/* Null unless the current task is the reader's. Every system call on the node comes this far. */
static __always_inline struct cpu_state* state_if_readers(void) {
  struct cpu_state* state = own_state();
  if (!state) return 0;
  if (state->whose == NOT_YET_KNOWN) state->whose = is_readers() ? READERS : STRANGERS;
  return state->whose == READERS ? state : 0;
}

SEC("raw_tp/sys_enter")
int BPF_PROG(on_system_call, void* registers, long number) {
  struct cpu_state* state = state_if_readers();
  if (!state) return 0;
  state->call = number;
  const __u64 now_ns = bpf_ktime_get_ns();
  state->call_ns = now_ns - state->returned_ns < CROSSING_NS ? state->returned_ns : now_ns;
  state->fault_ns = 0;
  return 0;
}

SEC("raw_tp/sys_exit")
int after_system_call(void* unused) {
  struct cpu_state* state = state_if_readers();
  if (!state) return 0;
  const __u64 now_ns = state->returned_ns = bpf_ktime_get_ns();
  __u64 begin_ns = state->call_ns;
  __u8 flags = 0;
  state->call_ns = 0;
  if (begin_ns == 0) {
    flags = HWTAP_TIMELINE_CLOSING;
  } else if (now_ns - begin_ns < BRIEF_CALL_NS) {
    state->brief_calls_ns += now_ns - begin_ns;
    if (state->brief_calls_ns < BRIEF_CALL_NS) return 0;
    flags = HWTAP_TIMELINE_BRIEF;
    begin_ns = now_ns - state->brief_calls_ns;
    state->brief_calls_ns = 0;
  }
  publish_own(HWTAP_TIMELINE_SYSTEM_CALL, flags, state->call, begin_ns, now_ns);
  return 0;
}

static __always_inline int begin_fault(void) {
  struct cpu_state* state = state_if_readers();
  if (state) state->fault_ns = bpf_ktime_get_ns();
  return 0;
}

static __always_inline int end_fault(void) {
  struct cpu_state* state = state_if_readers();
  if (!state) return 0;
  const __u64 begin_ns = state->fault_ns;
  state->fault_ns = 0;
  publish_own(HWTAP_TIMELINE_PAGE_FAULT, begin_ns == 0 ? HWTAP_TIMELINE_CLOSING : 0, 0, begin_ns,
              bpf_ktime_get_ns());
  return 0;
}

/* No tracepoint marks the end of a fault. The engine attaches one of these two pairs: perf's software events,
 * which Debian keeps from the service, or else hooks on a function, which some kernels do not offer. Both
 * take only faults in user mode, since one within a system call is part of that call. */
SEC("perf_event")
int on_fault_event(void* unused) { return begin_fault(); }

SEC("perf_event")
int after_fault_event(void* unused) { return end_fault(); }

/* A fault that ends in a signal has neither of perf's events at its end. */
SEC("raw_tp/signal_deliver")
int BPF_PROG(on_signal, int number) { return number == SIGSEGV || number == SIGBUS ? end_fault() : 0; }

SEC("fentry/handle_mm_fault")
int BPF_PROG(on_fault_handler, void* area, unsigned long address, unsigned int flags) {
  return (flags & FAULT_FLAG_USER) != 0 ? begin_fault() : 0;
}

SEC("fexit/handle_mm_fault")
int BPF_PROG(after_fault_handler, void* area, unsigned long address, unsigned int flags) {
  return (flags & FAULT_FLAG_USER) != 0 ? end_fault() : 0;
}
