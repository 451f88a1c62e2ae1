/* The writer and a reader of shm/ring.hpp, on a machine that reorders.
 *
 * Each thread is a list of memory operations, which take effect in any order that its barriers allow. Two
 * operations of one thread on one address keep their order. Each macro below is 1 if the source has that
 * barrier; prove.sh sets them:
 *
 *   WRITER_FENCE  GUARD_RELEASE  HEAD_RELEASE  HEAD_ACQUIRE  GUARD_ACQUIRE  READER_FENCE
 *
 * The writer may stop for good at any point, since that is one of the interleavings. */

#define SLOTS 2
#define SAMPLES 4 /* so that each slot is written over */

/* The writer's operations for one sample, and the reader's. Kinds 0 to 2 are also a slot's words. */
#define ODD 0
#define FIRST 1
#define SECOND 2
#define EVEN 3
#define HEAD 4
#define STORES (5 * SAMPLES)

#define LOAD_HEAD 0
#define LOAD_BEFORE 1
#define LOAD_FIRST 2
#define LOAD_SECOND 3
#define LOAD_AFTER 4
#define LOADS 5

byte memory[1 + 3 * SLOTS]; /* the head, then each slot's guard and two words */

#define WORD(sample, word) (1 + 3 * ((sample) % SLOTS) + (word))
#define SAMPLE(op) ((op) / 5 + 1)
#define KIND(op) ((op) % 5)
#define STORED_AT(op) (KIND(op) == HEAD -> 0 : WORD(SAMPLE(op), KIND(op) % 3))
#define STORED(op) (KIND(op) == ODD -> 2 * SAMPLE(op) - 1 : (KIND(op) == EVEN -> 2 * SAMPLE(op) : SAMPLE(op)))

/* Whether store `op` must wait for the earlier store `early`. The fence stands after each ODD. */
#define STORE_WAITS(op, early) (STORED_AT(op) == STORED_AT(early) || \
  (WRITER_FENCE && (early) <= ((op) - 1) / 5 * 5) || \
  (GUARD_RELEASE && KIND(op) == EVEN) || (HEAD_RELEASE && KIND(op) == HEAD))

#define LOAD_WAITS(op, early) (((op) == LOAD_AFTER && ((early) == LOAD_BEFORE || READER_FENCE)) || \
  (HEAD_ACQUIRE && (early) == LOAD_HEAD) || (GUARD_ACQUIRE && (early) == LOAD_BEFORE))

active proctype writer() {
  bit done[STORES];
  byte op, early;
  bool ready;
  do
  :: atomic {
       select(op : 0 .. STORES - 1);
       d_step {
         ready = !done[op];
         for (early : 1 .. op) { ready = ready && (done[early - 1] || !STORE_WAITS(op, early - 1)) }
         if
         :: ready -> memory[STORED_AT(op)] = STORED(op); done[op] = 1
         :: else
         fi;
         op = 0; early = 0; ready = 0
       }
     }
  od
}

/* It asks for any sample, chosen before the head is loaded, so no address dependency helps it. */
active proctype reader() {
  bit done[LOADS];
  byte seen[LOADS];
  byte sample, op, early, count;
  bool ready;
  select(sample : 1 .. SAMPLES);
  do
  :: atomic {
       count < LOADS;
       select(op : 0 .. LOADS - 1);
       d_step {
         ready = !done[op];
         for (early : 1 .. op) { ready = ready && (done[early - 1] || !LOAD_WAITS(op, early - 1)) }
         if
         :: ready -> seen[op] = memory[(op == LOAD_HEAD -> 0 : WORD(sample, (op - 1) % 3))]; done[op] = 1; count++
         :: else
         fi;
         op = 0; early = 0; ready = 0
       }
     }
  :: count == LOADS -> break
  od;
#ifdef FROM_HEAD
  /* The inline read takes the head's own sample, and loads the guard only after it. */
  assert(seen[LOAD_HEAD] != sample || seen[LOAD_AFTER] != 2 * sample ||
         (seen[LOAD_FIRST] == sample && seen[LOAD_SECOND] == sample))
#else
  /* A read that passes the check is whole. */
  assert(seen[LOAD_BEFORE] != 2 * sample || seen[LOAD_AFTER] != 2 * sample ||
         (seen[LOAD_FIRST] == sample && seen[LOAD_SECOND] == sample));
  /* A sample that the head has announced is finished, so a reader never waits for the writer. */
  assert(seen[LOAD_HEAD] < sample || seen[LOAD_BEFORE] >= 2 * sample)
#endif
}
