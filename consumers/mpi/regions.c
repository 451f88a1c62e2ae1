/* Regions, through libhwtap if there is one. As IPM has it, MPI_Pcontrol(1, name) begins one, and -1 ends it.
 * As the standard has it, a bare 1 and 0 turn profiling on and off. After a bare call the place of the name
 * holds a stale pointer, perhaps to a secret. So a text goes out only if some call is seen to pass it, and
 * from an opening call alone only if the program could not have written it. Other regions begin nameless, and
 * are named at their ends (helper/region_names.h). */
#include "parts.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "helper/region_names.h"

enum { NAME_BYTES = 257, LONGEST_NAME = 255, DEEPEST = 64, MOST_BARE = 8, TRUSTED_OPENINGS = 1021 };

struct region {
  bool is_nameless;
  bool text_was_passed;
  uint64_t text_hash; /* of what its opening call may have passed, or 0 */
  uint64_t opening;   /* a hash of that call's place, and of what is known of the name to come */
};

/* Each thread's open regions. They are on the heap, since a library that is loaded late has little room for
 * what is local to a thread. */
static __thread struct {
  struct region open[DEEPEST];
  int depth;
  uint64_t surplus;        /* begun past a limit, and so part of the region around them */
  uint64_t last_name_hash; /* of the last name that came only at an end */
} * own;

/* Openings whose text has proved to be a name. An opening that loses its slot need only prove it again. */
static _Atomic uint64_t trusted[TRUSTED_OPENINGS];

struct marks marks;
static void (*region_begin)(const char* name);
static void (*region_end)(const char* name);

void start_regions(const char* marks_directory) {
  void* library = dlopen("libhwtap.so.0", RTLD_NOW);
  if (library == NULL || *marks_directory == '\0') return;
  int (*send_marks)(const char*) = dlsym(library, "hwtap_private_send_marks");
  if (send_marks == NULL || send_marks(marks_directory) != 0) return;
  region_begin = dlsym(library, "hwtap_private_begin");
  region_end = dlsym(library, "hwtap_private_end");
  const struct marks found = {dlsym(library, "hwtap_private_writer_place"),
                              dlsym(library, "hwtap_private_innermost_place"),
                              dlsym(library, "hwtap_private_path")};
  if (found.path != NULL) marks = found;
}

/* Printable UTF-8, and no format that a call to printf has left behind. */
static bool looks_like_a_name(const char* text) {
  int owed = 0;
  for (const unsigned char* c = (const unsigned char*)text; *c != '\0'; ++c) {
    if (*c < ' ' || *c == 0x7f || *c > 0xf4 || (*c >> 6 == 2) != (owed > 0)) return false;
    if (*c == '%' && c[1] != ' ' && c[1] != '\0') return false;
    owed = *c < 0xc0 ? owed - (owed > 0) : 1 + (*c >= 0xe0) + (*c >= 0xf0);
  }
  return owed == 0;
}

static bool read_name(char name[NAME_BYTES], word address, word most_bytes) {
  if (most_bytes >= NAME_BYTES || read_memory(name, address, most_bytes) == 0) return false;
  size_t length = strlen(name);
  while (length > 0 && name[length - 1] == ' ') name[--length] = '\0';
  return length > 0 && length <= LONGEST_NAME && looks_like_a_name(name);
}

/* FNV-1a. */
static uint64_t hash_of(const char* text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; *text != '\0'; ++text) hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
  return hash;
}

static bool is_trusted(uint64_t opening) { return trusted[opening % TRUSTED_OPENINGS] == opening; }
static void trust(uint64_t opening) { trusted[opening % TRUSTED_OPENINGS] = opening; }

/* The name under which a region is marked. */
static const char* marked_name(char room[NAME_BYTES], const struct region* region, const char* text) {
  if (!region->is_nameless) return text;
  (void)snprintf(room, NAME_BYTES, "%c%x", HWTAP_NAMELESS_PREFIX, (uint32_t)region->opening);
  return room;
}

/* A program may turn profiling on any number of times and never off. */
static bool has_room_for(const struct region* region) {
  int bare = 0;
  for (int i = 0; i < own->depth; ++i) bare += own->open[i].text_hash == 0;
  return own->depth < DEEPEST && (region->text_hash != 0 || bare < MOST_BARE);
}

/* Here and below, `text` is empty if there is none. */
static void begin(const char* text, enum evidence evidence, const void* address, const void* caller) {
  /* With no text, the place in the code and the region that came before nearly always decide the name. */
  struct region region = {true, evidence == PASSED, 0, (word)caller + own->last_name_hash};
  if (*text != '\0') {
    region.text_hash = hash_of(text);
    region.opening = (word)caller + region.text_hash;
    region.is_nameless = !is_trusted(region.opening);
  }
  if (*text != '\0' && region.is_nameless && evidence == PASSED && is_constant(address)) {
    region.is_nameless = false;
    trust(region.opening);
  }
  if (!has_room_for(&region)) {
    ++own->surplus;
    return;
  }
  own->open[own->depth++] = region;
  char room[NAME_BYTES];
  region_begin(marked_name(room, &region, text));
}

static void give_name(int index, const char* name) {
  int between = 0;
  for (int i = index + 1; i < own->depth; ++i) between += own->open[i].is_nameless;
  char text[NAME_BYTES];
  (void)snprintf(text, sizeof text, "%c%c%.253s", HWTAP_NAMING_PREFIX, '0' + between, name);
  region_begin(text);
  region_end(text);
}

/* libhwtap ends the innermost region of that name, or if there is none, the innermost. */
static void end_at(int index, const char* text) {
  char room[NAME_BYTES];
  region_end(marked_name(room, &own->open[index], text));
  --own->depth;
  memmove(&own->open[index], &own->open[index + 1], (size_t)(own->depth - index) * sizeof *own->open);
}

/* Ends the innermost region that began with this text. False if there is none. Two bare calls may well
 * be left with the same pointer, so that a match alone proves no name. */
static bool end_matching(const char* text, enum evidence evidence) {
  const uint64_t hash = hash_of(text);
  for (int index = own->depth - 1; index >= 0; --index) {
    if (own->open[index].text_hash != hash) continue;
    if (own->open[index].is_nameless && (evidence == PASSED || own->open[index].text_was_passed)) {
      trust(own->open[index].opening);
      give_name(index, text);
    }
    end_at(index, text);
    return true;
  }
  return false;
}

static void end_innermost(const char* text, enum evidence evidence) {
  if (own->surplus > 0) {
    --own->surplus;
  } else if (own->depth > 0) {
    const int index = own->depth - 1;
    if (own->open[index].is_nameless && *text != '\0' && evidence == PASSED) {
      give_name(index, text);
      own->last_name_hash = hash_of(text);
    }
    end_at(index, "");
  }
}

void take_pcontrol(int level, word name, word most_bytes, const void* caller, bool has_length) {
  if (region_begin != NULL && own == NULL) own = calloc(1, sizeof *own);
  if (own == NULL || level > 1) return;
  const enum evidence evidence =
      level == 0 || most_bytes == 0 ? NOT_PASSED : judge_call(caller, name, has_length);
  char text[NAME_BYTES] = {0};
  if (evidence == NOT_PASSED || !read_name(text, name, most_bytes)) text[0] = '\0';
  const void* address = (const void*)name; /* NOLINT(performance-no-int-to-ptr) */
  if (level == 1) begin(text, evidence, address, caller);
  if (level < 0 && (*text == '\0' || !end_matching(text, evidence))) end_innermost(text, evidence);
  if (level == 0) own->surplus = 0;
  while (level == 0 && own->depth > 0) end_at(own->depth - 1, "");
}
